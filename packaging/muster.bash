# shellcheck shell=bash
# Bash completion for muster. The verbs and their options are those that --help lists.

_muster() {
        local muster=$1 current=$2 previous=$3 verb='' help='' words word index

        for ((index = 1; index < COMP_CWORD; index++)); do
                word=${COMP_WORDS[index]}
                [[ $word == -* || $word == = || ${COMP_WORDS[index - 1]} == @(=|--config|--store) ]] && continue
                verb=$word
                break
        done
        help=$("$muster" ${verb:+"$verb"} --help 2>/dev/null) || return 0
        [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
        [[ $current != = ]] || current=''

        COMPREPLY=()
        if [[ $previous == --config || $help == *$'\n  '"$previous "@(FILE|DIR)* ]]; then
                compopt -o default 2>/dev/null
                return 0
        elif [[ $previous == --* && $help == *$'\n  '"$previous "[[:upper:]][[:upper:]]* ]]; then
                return 0
        elif [[ $current != -* && ${help%%$'\n'*} == *@(FILE|DIR)* ]]; then
                compopt -o default 2>/dev/null
                return 0
        elif [[ $verb ]]; then
                words=$(sed -n 's/^  \(--[a-z0-9-]*\) .*/\1/p' <<<"$help")
        else
                words="$(sed -n 's/^  \([a-z][a-z-]*\) .*/\1/p' <<<"$help") --help --version"
        fi
        mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -F _muster muster

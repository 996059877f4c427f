"""Evaluates a CloudFormation template, as far as packaging/aws uses the language."""

import re

import yaml

NO_VALUE = object()


class _Loader(yaml.SafeLoader):
    pass


def _call(loader, name, node):
    argument = loader.construct_sequence(node, deep=True) if isinstance(node, yaml.SequenceNode) else node.value
    return {f"!{name}": argument}


_Loader.add_multi_constructor("!", _call)


class Template:
    """`values` has the parameters, and the attributes that AWS would give. Any other resource is its logical id."""

    def __init__(self, path, values):
        self.document = self.load(path)
        defaults = {key: each.get("Default", key) for key, each in self.document["Parameters"].items()}
        self.values = {**defaults, "AWS::NoValue": NO_VALUE, **values}
        self.resources, self.outputs = self._section("Resources"), self._section("Outputs")

    @staticmethod
    def load(path):
        return yaml.load(path.read_text(), _Loader)

    def _exists(self, entry):
        return "Condition" not in entry or self._holds(entry["Condition"])

    def _section(self, name):
        return {key: self._resolve(entry) for key, entry in self.document[name].items() if self._exists(entry)}

    def _holds(self, condition):
        return self._resolve(self.document["Conditions"][condition])

    def _value(self, name):
        if name in self.values:
            return self.values[name]
        resource = name.partition(".")[0]
        assert self._exists(self.document["Resources"][resource]), f"{resource} is not made"
        return resource

    def _substitute(self, text, own=None):
        own = own or {}
        return re.sub(r"\$\{(.+?)\}", lambda name: str(own[name[1]] if name[1] in own else self._value(name[1])), text)

    def _resolve(self, value):
        if isinstance(value, list):
            return [self._resolve(item) for item in value]
        if not isinstance(value, dict):
            return value
        if "!If" in value:
            condition, yes, no = value["!If"]
            return self._resolve(yes if self._holds(condition) else no)

        resolved = {key: self._resolve(item) for key, item in value.items()}
        name, argument = next(iter(resolved.items()))
        if not name.startswith("!"):
            return {key: item for key, item in resolved.items() if item is not NO_VALUE}
        function = {
            "!Ref": self._value, "!GetAtt": self._value, "!Sub": self._substitute, "!Condition": self._holds,
            "!Equals": lambda a, b: a == b, "!Not": lambda a: not a,
            "!Select": lambda index, items: items[index], "!Split": lambda mark, text: text.split(mark),
            "!FindInMap": lambda table, row, column: self.document["Mappings"][table][row][column],
        }[name]
        return function(*argument) if isinstance(argument, list) else function(argument)

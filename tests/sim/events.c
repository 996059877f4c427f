/* The fortified longjmp refuses to change stacks. */
#undef _FORTIFY_SOURCE

#include "events.h"

#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "base/memory.h"

#define STACK_SIZE (256 * KIB)

typedef struct Event {
    Usec at;
    uint64_t order;
    EventHandler *handler;
    void *subject;
    uint64_t detail;
} Event;

/* Made once and used by schedule after schedule. It switches by longjmp, which needs no system call. */
typedef struct Coroutine {
    jmp_buf beginning, paused;
} Coroutine;

static struct {
    Event *items; /* a binary heap */
    size_t count, room;
    uint64_t next_order;
} queue;

static jmp_buf scheduler;
static Coroutine *coroutines[MACHINES_MAX][PROCESS_KINDS];

static bool is_before(const Event *a, const Event *b) {
    return a->at != b->at ? a->at < b->at : a->order < b->order;
}

void events_clear(void) {
    queue.count = 0;
}

void event_after(Usec delay, EventHandler *handler, void *subject, uint64_t detail) {
    Event event = { world.now + delay, queue.next_order++, handler, subject, detail };
    size_t place = queue.count++;

    if (queue.count > queue.room) {
        queue.room = 2 * queue.count;
        queue.items = xreallocarray(queue.items, queue.room, sizeof(Event));
    }
    for (; place > 0 && is_before(&event, &queue.items[(place - 1) / 2]); place = (place - 1) / 2)
        queue.items[place] = queue.items[(place - 1) / 2];
    queue.items[place] = event;
}

static Event take_first(void) {
    Event first = queue.items[0], last = queue.items[--queue.count];
    size_t place = 0;

    for (size_t child; (child = 2 * place + 1) < queue.count; place = child) {
        child += child + 1 < queue.count && is_before(&queue.items[child + 1], &queue.items[child]);
        if (!is_before(&queue.items[child], &last))
            break;
        queue.items[place] = queue.items[child];
    }
    queue.items[place] = last;
    return first;
}

bool events_step(Usec limit) {
    if (queue.count == 0 || queue.items[0].at > limit)
        return false;

    Event event = take_first();
    world.now = event.at;
    event.handler(event.subject, event.detail);
    return true;
}

static Coroutine **coroutine_of(const Process *process) {
    return &coroutines[process->machine->index][process->kind];
}

static void run_current(void) {
    (void) _setjmp((*coroutine_of(world.current))->beginning);
    world.current->main();
    world.current->alive = false;
    _longjmp(scheduler, 1);
}

static void enter_new_coroutine(const Process *process) {
    char *stack = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    static ucontext_t context;

    if (stack == MAP_FAILED || mprotect(stack, (size_t) getpagesize(), PROT_NONE) < 0 ||
        getcontext(&context) < 0)
        violation("simulator", "cannot make a stack: %m");
    *coroutine_of(process) = NEW(Coroutine);
    context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = STACK_SIZE };
    makecontext(&context, run_current, 0);
    (void) setcontext(&context);
}

static void switch_to(Process *process) {
    bool begun = process->begun;

    process->begun = true;
    world.current = process;
    if (!*coroutine_of(process))
        enter_new_coroutine(process);
    else
        _longjmp(begun ? (*coroutine_of(process))->paused : (*coroutine_of(process))->beginning, 1);
}

static void resume(void *subject, uint64_t ticket) {
    Process *process = subject;
    Usec held_until = MAX(process->paused_until, process->machine->frozen_until);

    if (ticket != process->ticket)
        return;
    if (held_until > world.now)
        event_after(held_until - world.now, resume, process, ticket);
    else if (_setjmp(scheduler) == 0)
        switch_to(process);
    world.current = NULL;
}

void process_start(Machine *machine, ProcessKind kind, void (*main)(void), Usec delay) {
    Process *process = &machine->processes[kind];

    *process = (Process){ .machine = machine,
                          .kind = kind,
                          .main = main,
                          .alive = true,
                          .ticket = process->ticket + 1,
                          .turn_began = world.now };
    event_after(delay, resume, process, process->ticket);
}

void process_kill(Process *process) {
    process->alive = process->awaits_records = false;
    process->ticket++;
}

void process_wake(Process *process) {
    event_after(MSEC, resume, process, ++process->ticket);
}

void process_sleep(Usec duration) {
    Process *process = world.current;

    event_after(MIN(duration, 24 * HOUR), resume, process, ++process->ticket);
    if (_setjmp((*coroutine_of(process))->paused) == 0)
        _longjmp(scheduler, 1);
}

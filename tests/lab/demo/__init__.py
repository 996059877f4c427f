"""What scripts/demo shows. Each module here is one demo, with a main(directory); they share this file."""

import time

from lab.wait import until


def heading(text):
    print(f"\n==> {text}", flush=True)


def show(text):
    print("".join(f"    {line}".rstrip() + "\n" for line in text.splitlines()), end="", flush=True)


def show_command(where, command, output):
    print(f"\n{where}$ {command}")
    show(output)


def journal_reader(guest):
    """A function that gives all that muster has logged in a booted guest so far."""
    guest.put("/run/progress", "")
    guest.spawn("sh", "-c", "exec journalctl --follow --lines=all --identifier=muster -o cat >>/run/progress")
    return lambda: guest.read("/run/progress")


def follow(logs, cloud, began, timeout=20 * 60):
    """Prints the lines of logs, {node name: reader}, as they come, until every node has signalled."""
    printed = dict.fromkeys(logs, 0)

    def print_news():
        finished = len(cloud.signals) >= len(logs)
        for name, read in logs.items():
            lines = read().split("\n")[:-1]
            for line in lines[printed[name]:]:
                print(f"{time.monotonic() - began:6.1f}s  {name}  {line}", flush=True)
            printed[name] = len(lines)
        return finished

    until(print_news, "every node to signal", timeout=timeout, longest_pause=0.5)
    heading("Signals that the stand-in cloud received")
    for signal in cloud.signals:
        show(f"{signal.time - began:5.1f}s  {signal.kind}  {signal.node}  {signal.status.upper()}")
    if any(signal.status != "success" for signal in cloud.signals):
        raise SystemExit("A node signalled failure; its lines above say why.")


def boot(guests, cloud, **options):
    """Starts the guests together, and shows their progress until they have all signalled success."""
    heading(f"Booting {len(guests)} identical VMs (a few minutes under emulation)")
    began = time.monotonic()
    for guest in guests:
        guest.start()
    follow({guest.name: journal_reader(guest.wait_booted()) for guest in guests}, cloud, began, **options)

"""Writes hwloc's XML for made-up machines whose packages each have one CPU and NUMA node."""

from itertools import count


def card(number, driver="nvml"):
    """A GPU at the PCI address of the test back end's device of that number."""
    vendor, uuid = ("1002", "AMDUUID") if driver == "rsmi" else ("10de", "NVIDIAUUID")
    named = f"""<object type="OSDev" gp_index="{100 + number}" name="{driver}{number}"
        osdev_type="1"><info name="GPUModel" value="=Model, &quot;A&quot;"/>
        <info name="{uuid}" value="u{number}"/></object>""".replace("\n       ", "")
    return (
        f'<object type="PCIDev" gp_index="{200 + number}" pci_busid="0000:{0xA0 + number:x}:00.0" '
        f'pci_type="0302 [{vendor}:2330] [0000:0000] a1">{named if driver else ""}</object>'
    )


def nvswitch(number):
    return (
        f'<object type="PCIDev" gp_index="{300 + number}" pci_busid="0000:0{number}:00.0" '
        'pci_type="0680 [10de:1ac2] [0000:0000] a1"/>'
    )


BRIDGES = count(1000)


def bridge(*children):
    return (
        f'<object type="Bridge" gp_index="{next(BRIDGES)}" bridge_type="1-1" depth="1" '
        'bridge_pci="0000:[00-ff]" pci_busid="0000:10:00.0" '
        f'pci_type="0604 [10b5:9781] [0000:0000] b0">{"".join(children)}</object>'
    )


def switch(*children):
    return bridge(*map(bridge, children))


def host_bridge(*children):
    return (
        f'<object type="Bridge" gp_index="{next(BRIDGES)}" bridge_type="0-1" depth="0" '
        f'bridge_pci="0000:[00-ff]">{"".join(map(bridge, children))}</object>'
    )


def rates(name, gpus, switches, links):
    """A matrix of MB/s over the GPUs and then the switches; `links` maps pairs to rates."""
    ends = [f"OSDev:{100 + i}" for i in range(gpus)] + [
        f"PCIDev:{300 + i}" for i in range(switches)
    ]
    size = range(len(ends))
    values = [
        10**6 if a == b else links.get((a, b), links.get((b, a), 0)) for a in size for b in size
    ]

    def element(tag, words):
        text = "".join(f"{word} " for word in words)
        return f'<{tag} length="{len(text)}">{text}</{tag}>'

    return (
        f'<distances2hetero nbobjs="{len(ends)}" kind="25" name="{name}">'
        f"{element('indexes', ends)}{element('u64values', values)}</distances2hetero>"
    )


def machine(*packages, matrix="", allowed=None):
    """Each package is given as its devices. `allowed` masks those that the job may use."""
    whole = 2 ** len(packages) - 1
    allowed = f"{allowed or whole:#010x}"

    def sets(mask):
        kinds = ["cpuset", "complete_cpuset", "nodeset", "complete_nodeset"]
        return " ".join(f'{kind}="{mask:#010x}"' for kind in kinds)

    def package(index, devices):
        own = f'os_index="{index}" {sets(1 << index)}'
        return (
            f'<object type="Package" gp_index="{10 + index}" {own}>'
            f'<object type="NUMANode" gp_index="{20 + index}" {own}/>'
            f'<object type="PU" gp_index="{30 + index}" {own}/>{devices}</object>'
        )

    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE topology SYSTEM "hwloc2.dtd">\n'
        f'<topology version="2.0">\n<object type="Machine" gp_index="1" os_index="0" {sets(whole)} '
        f'allowed_cpuset="{allowed}" allowed_nodeset="{allowed}">'
        f"{''.join(map(package, count(), packages))}</object>{matrix}</topology>\n"
    )

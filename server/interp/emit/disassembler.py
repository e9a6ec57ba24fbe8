"""Micro-instructions as text, under the source lines that they came from."""

from oris.server.interp.check.numbering import Numbering
from oris.server.interp.check.program import demangle, full_name
from oris.server.interp.vm import opcodes
from oris.server.interp.vm.code import Code
from oris.server.interp.vm.value_printer import quote

_NAMES = {
    number: name
    for name, number in vars(opcodes).items()
    if isinstance(number, int) and number in opcodes.EFFECTS
}


def disassemble(code: Code, numbers: Numbering) -> str:
    registers = f"{code.int_registers} int, {code.float_registers} float, {code.ref_registers} ref"
    lines = [f"{code.name} ({registers})"]
    shown = None
    texts = {site.source: site.source.text for site in code.sites}
    source_lines = {source: text.split("\n") for source, text in texts.items()}
    for address, (word, site) in enumerate(zip(code.instructions, code.sites, strict=True)):
        if site.line and (site.source, site.line) != shown:
            shown = site.source, site.line
            text = source_lines[site.source][site.line - 1].strip()[:100]
            lines.append(f"  // {site.source.name}:{site.line}: {text}")
        opcode = opcodes.decode(word)[0]
        effect = opcodes.EFFECTS[opcode].format_map(_Operands(word, code, numbers))
        lines.append(f"  {address:4}  {_NAMES[opcode]:20} {effect}")
    blocks = [disassemble(each, numbers) for each in code.constants if isinstance(each, Code)]
    return "\n\n".join(["\n".join(lines), *blocks])


class _Operands:
    """Reads `d` only in the sense that an instruction's effect asks for."""

    def __init__(self, word: int, code: Code, numbers: Numbering) -> None:
        _, a, b, c, self.d = opcodes.decode(word)
        self.plain = {"a": a, "b": b, "c": c}
        self.code = code
        self.numbers = numbers

    def __getitem__(self, field: str) -> object:
        code, numbers, d = self.code, self.numbers, self.d
        match field:
            case "when":
                return "if" if self.plain["c"] else "unless"
            case "window":
                return "i{a} f{b} r{c}".format_map(self.plain)
            case "int":
                return code.int_constants[d]
            case "float":
                return code.float_constants[d]
            case "bound":
                return code.float_constants[self.plain["b"]]
            case "below":
                return "<=" if self.plain["c"] else "<"
            case "constant":
                return _constant(code.constants[d])
            case "member":
                return demangle(numbers.member.items[d][0])
            case "selector":
                return demangle(numbers.selector.items[d].name)
            case "layout":
                return demangle(numbers.layout.items[d])
            case "function":
                slot = numbers.slot.items[d]
                return full_name((slot.owner, slot.name or slot.library_name))
            case "base":
                layout, selector = numbers.base_call.items[d]
                return full_name(
                    (numbers.layout.items[layout], numbers.selector.items[selector].name)
                )
        return self.plain.get(field, d)


def _constant(value: object) -> object:
    if isinstance(value, Code):
        return f"<{value.name}>"
    return "NONE" if value is None else quote(value) if isinstance(value, str) else value

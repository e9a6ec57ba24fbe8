"""This module is the disassembler, which lists bytecode under its source lines."""

from oris.server.interp.check.numbering import Numbering
from oris.server.interp.check.program import demangle, full_name
from oris.server.interp.instructions import OPCODE_NAMES, SPECS, OperandKind
from oris.server.interp.vm import opcodes
from oris.server.interp.vm.code import Code
from oris.server.interp.vm.value_printer import quote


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
        lines.append(f"  {address:4}  {_instruction(word, code, numbers)}")
    blocks = [disassemble(each, numbers) for each in code.constants if isinstance(each, Code)]
    return "\n\n".join(["\n".join(lines), *blocks])


def _instruction(word: int, code: Code, numbers: Numbering) -> str:
    opcode, a, b, c, d = opcodes.decode(word)
    spec = SPECS[name := OPCODE_NAMES[opcode]]
    effect = spec.effect.format(
        a=a,
        b=code.float_constants[b] if spec.b_is_float else b,
        c=c,
        d=_wide_operand(spec.d, d, code, numbers),
        when="if" if c else "unless",
        below="<=" if c else "<",
        window=f"i{a} f{b} r{c}",
    )
    return f"{name.upper():20} {effect}"


def _wide_operand(kind: OperandKind, d: int, code: Code, numbers: Numbering) -> object:
    """Returns the constant or the name that the operand d stands for."""
    match kind:
        case "number" | "target":
            return d
        case "int":
            return code.int_constants[d]
        case "float":
            return code.float_constants[d]
        case "text" | "type" | "block":
            return _constant(code.constants[d])
        case "member":
            return demangle(numbers.member.items[d][0])
        case "method":
            return demangle(numbers.selector.items[d].name)
        case "class":
            return demangle(numbers.layout.items[d])
        case "function":
            slot = numbers.slot.items[d]
            return full_name((slot.owner, slot.name or slot.library_name))
        case "base method":
            layout, selector = numbers.base_call.items[d]
            return full_name((numbers.layout.items[layout], numbers.selector.items[selector].name))


def _constant(value: object) -> object:
    if isinstance(value, Code):
        return f"<{value.name}>"
    return "NONE" if value is None else quote(value) if isinstance(value, str) else value

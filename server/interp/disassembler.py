"""This module is the disassembler, which lists bytecode under its source lines.

It reads the portable form of the code, in which each operand has its name.
"""

from oris.server.interp.check.program import Program, demangle, full_name
from oris.server.interp.portable import routine
from oris.server.interp.portable.exporter import Exporter
from oris.server.interp.portable.type_data import decode_type
from oris.server.interp.vm.code import Code
from oris.server.interp.vm.instructions import SPECS
from oris.server.interp.vm.value_printer import quote


def disassemble(code: Code, program: Program) -> str:
    exporter = Exporter(program)
    instructions = exporter.routines[exporter.export(code)].instructions
    registers = f"{code.int_registers} int, {code.float_registers} float, {code.ref_registers} ref"
    lines = [f"{code.name} ({registers})"]
    shown = None
    source_lines = {each: each.text.split("\n") for each in {site.source for site in code.sites}}
    for address, (instruction, site) in enumerate(zip(instructions, code.sites, strict=True)):
        if site.line and (site.source, site.line) != shown:
            shown = site.source, site.line
            text = source_lines[site.source][site.line - 1].strip()[:100]
            lines.append(f"  // {site.source.name}:{site.line}: {text}")
        lines.append(f"  {address:4}  {_describe(instruction, exporter.routines)}")
    blocks = [disassemble(each, program) for each in code.constants if isinstance(each, Code)]
    return "\n\n".join(["\n".join(lines), *blocks])


def _describe(instruction: routine.Instruction, table: list[routine.PortableRoutine]) -> str:
    a, b, c = instruction.a, instruction.b, instruction.c
    when, below = ("if", "<=") if c else ("unless", "<")
    d, window = _operand(instruction.d, table), f"i{a} f{b} r{c}"
    template = SPECS[instruction.name].effect
    effect = template.format(a=a, b=b, c=c, d=d, when=when, below=below, window=window)
    return f"{instruction.name.upper():20} {effect}"


def _operand(d: routine.Operand, table: list[routine.PortableRoutine]) -> object:
    """Returns the constant or the name that the operand d stands for."""
    match d:
        case routine.MemberRef(name) | routine.MethodRef(name) | routine.ClassRef(name):
            return demangle(name)
        case routine.FunctionRef():
            return full_name((d.owner, d.name or d.library_name))
        case routine.BaseMethodRef():
            return full_name((d.class_key, d.method.name))
        case routine.TypeRef():
            return decode_type(d.type)
        case routine.BlockRef():
            return f"<{table[d.routine].name}>"
    return "NONE" if d is None else quote(d) if isinstance(d, str) else d

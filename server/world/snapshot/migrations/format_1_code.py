"""This module converts the bytecode and stacks of format 1 into portable routines and frames."""

from typing import Any

from oris.server.interp.portable.exporter import set_bits
from oris.server.interp.vm.instructions import SPECS

# Format 1 has the version of the engine that wrote it. This one is that of oris 0.2.0.
ENGINE = "8f9641d634278107"

# That engine's instructions, in the order of their opcodes.
_NAMES = """
    move_ref move_two_refs move_int move_two_ints move_float move_vector load_small load_float
    load_ref load_int call_method call call_base return return_int return_floats return_ref
    get_floats get_int get_ref set_floats set_int set_ref get_global_floats get_global_int
    get_global_ref set_global_floats set_global_int set_global_ref jump count next jump_bool
    jump_none jump_same jump_less_int jump_equal_int jump_less_small jump_more_small
    jump_equal_small jump_less_float jump_at_most_float jump_equal_float jump_less_constant
    jump_more_constant jump_equal_string jump_less_string add_small add_int subtract_int
    multiply_int divide_int remainder_int add_float subtract_float multiply_float divide_float
    add_constant multiply_constant negate_float to_float add_vector subtract_vector multiply_vector
    divide_vector get_element_ref get_element_floats get_element_int set_element_ref
    set_element_floats set_element_int and or xor shift_left shift_right shift_right_unsigned
    to_int remainder_float clamp to_enum new_container fill push copy get_entry set_entry to_text
    from_text join cast that find new activate delete remove store start enter leave fail
""".split()  # noqa: SIM905 (a list of them would be three times as long)


def routine(code: dict[str, Any], numbering: dict[str, Any]) -> dict[str, Any]:
    """Returns the fields of a portable routine.

    The code's "words" are three lists: instructions, int constants and float constants. `numbering`
    says what each number of a member, a class, a method or a function stood for.
    """
    name, parameters, result = code["signature"]
    *registers, has_this, is_block, removes_this = code["fields"]
    sites = code["sites"]
    return {
        "name": name,
        "parameters": parameters,
        "result": result,
        "has_this": has_this,
        "is_block": is_block,
        "removes_this": removes_this,
        "registers": registers,
        "instructions": [_instruction(word, code, numbering) for word in code["words"][0]],
        "handlers": code["rescues"],
        "lines": [
            [at, source, line, set_bits(int(roots, 16))]
            for at, (source, line, _, roots) in enumerate(sites)
            if at == 0 or sites[at] != sites[at - 1]
        ],
        "locals": [],
        "definition": code["key"],
    }


def _instruction(word: int, code: dict[str, Any], numbering: dict[str, Any]) -> list[Any]:
    """Unpacks a word: from its low end, an opcode of 8 bits, a, b and c of 12 each, and then d."""
    name, (a, b, c) = _NAMES[word & 0xFF], (word >> shift & 0xFFF for shift in (8, 20, 32))
    second = code["words"][2][b] if SPECS[name].b_is_float else b
    return [name, a, second, c, _operand(SPECS[name].d, word >> 44, code, numbering)]


def _operand(kind: str, d: int, code: dict[str, Any], numbering: dict[str, Any]) -> Any:
    """Returns the portable form of the operand d, which was an index for most kinds."""
    match kind:
        case "int" | "float":
            return code["words"][1 if kind == "int" else 2][d]
        case "text":
            return code["constants"][d]
        case "type" | "block":
            return [kind, code["constants"][d][1]]
        case "member":
            return [kind, *numbering["member"][d]]
        case "class":
            return [kind, numbering["layout"][d]]
        case "method":
            name, (result, *parameters) = numbering["selector"][d]
            return [kind, name, parameters, result]
        case "base method":
            layout, method = numbering["base_call"][d]
            return [kind, numbering["layout"][layout], _operand("method", method, code, numbering)]
        case "function":
            owner, name, (result, *parameters), *in_library = numbering["slot"][d]
            return [kind, owner, name, parameters, result, *in_library]
    return d


def frames(
    stack: list[int], pc: int, files: list[list[Any]], returns: list[int], routines: list[Any]
) -> list[Any]:
    """Cuts a flow's three register files into frames, with all their values, live or not.

    `stack` has each frame's routine, outermost first. Each caller has a word in `returns`: from its
    low end, 20 bits of return address, and then its counts of ints and floats, in 13 bits each, and
    of refs.
    """
    found, bases = [], [0, 0, 0]
    for depth, index in enumerate(stack):
        place, sizes = pc, routines[index]["registers"]
        if depth < len(returns):
            word = returns[depth]
            place, sizes = word & 0xFFFFF, [word >> 20 & 0x1FFF, word >> 33 & 0x1FFF, word >> 46]
        values = (
            file[base : base + size] for file, base, size in zip(files, bases, sizes, strict=True)
        )
        found.append([index, place, *(dict(enumerate(each)) for each in values)])
        bases = [base + size for base, size in zip(bases, sizes, strict=True)]
    return found

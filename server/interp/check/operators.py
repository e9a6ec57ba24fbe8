"""This module checks operators and casts, on operands that are checked already."""

from oris.server.interp.check import calls, typed
from oris.server.interp.check.scope import LetBuilder, Scope, as_float, as_text, is_number
from oris.server.interp.syntax.diagnostics import CompileError, Span
from oris.server.interp.vm import opcodes as op
from oris.server.interp.vm.types import BOOL, FLOAT, INT, NONE_TYPE, STRING, Type
from oris.server.kernel.intrinsics import MAX_INT

_ON_INTS = {
    **{"+": op.ADD_INT, "-": op.SUBTRACT_INT, "*": op.MULTIPLY_INT},
    **{"/": op.DIVIDE_INT, "%": op.REMAINDER_INT, "&": op.AND, "|": op.OR, "^": op.XOR},
    **{"<<": op.SHIFT_LEFT, ">>": op.SHIFT_RIGHT, ">>>": op.SHIFT_RIGHT_UNSIGNED},
}
_ON_FLOATS = {
    **{"+": op.ADD_FLOAT, "-": op.SUBTRACT_FLOAT, "*": op.MULTIPLY_FLOAT},
    **{"/": op.DIVIDE_FLOAT, "%": op.REMAINDER_FLOAT},
}
_ON_VECTORS = {"+": op.ADD_VECTOR, "-": op.SUBTRACT_VECTOR}
_SCALING = {"*": op.MULTIPLY_VECTOR, "/": op.DIVIDE_VECTOR}
_BY_REFERENCE = ("class", "array", "map")


def binary(
    scope: Scope, operator: str, left: typed.Expression, right: typed.Expression, at: Span
) -> typed.Expression:
    span = Span(at.source, left.span.start, max(right.span.end, at.end), at.line)
    result = _built_in(scope, operator, left, right, span)
    # A defined operator fills a gap in the language; on references it also replaces `==`.
    if result is None or (
        left.type.kind in _BY_REFERENCE and NONE_TYPE not in (left.type, right.type)
    ):
        result = _overloaded(scope, operator, left, right, span, result is not None) or result
    if result is None:
        hint = "for a power, use pow(x, y)" if operator == "^" and is_number(left.type) else ""
        raise CompileError(at, f"'{operator}' cannot take {left.type} and {right.type}", hint)
    return result


def _built_in(
    scope: Scope, operator: str, left: typed.Expression, right: typed.Expression, span: Span
) -> typed.Expression | None:
    if operator in ("==", "!="):
        return _equality(scope, operator, left, right, span)
    return _ordering(operator, left, right, span) or _arithmetic(operator, left, right, span)


def is_built_in(scope: Scope, operator: str, types: tuple[Type, ...], span: Span) -> bool:
    """Tells whether the language gives these operands a meaning that no method may replace."""
    first = types[0]
    if operator == "-()":  # Negation.
        return is_number(first) or first.kind == "vector"
    if operator == "[]":
        return first.is_container
    left, right = (typed.LocalRef(type, span, typed.Local("", type)) for type in types)
    return first.kind not in _BY_REFERENCE and bool(_built_in(scope, operator, left, right, span))


def _overloaded(
    scope: Scope,
    operator: str,
    left: typed.Expression,
    right: typed.Expression,
    span: Span,
    has_built_in: bool,
) -> typed.Expression | None:
    """Returns the call of an operator method, if the left operand has one.

    A built-in meaning still applies to the right operands that the method does not take.
    """
    receiver, methods = calls.find_methods(scope, left, f"operator{operator}", span)
    if not methods and operator == "!=":
        equal = _overloaded(scope, "==", left, right, span, has_built_in)
        return equal and typed.Not(BOOL, span, scope.convert(equal, BOOL, "'!='"))
    if not methods or (
        has_built_in and not scope.try_convert(right, *methods[0].signature.parameters)
    ):
        return None
    return calls.invoke(scope, methods, receiver, [right], span)


def _arithmetic(
    operator: str, left: typed.Expression, right: typed.Expression, span: Span
) -> typed.Expression | None:
    first, second = left.type, right.type
    if first is INT is second and operator in _ON_INTS:
        if operator in "+-" and isinstance(right, typed.Constant):
            assert isinstance(right.value, int)
            if abs(right.value) <= op.MAX_WIDE_OPERAND:
                step = right.value if operator == "+" else -right.value
                return typed.Operation(INT, span, op.ADD_SMALL, (left,), step)
        return typed.Operation(INT, span, _ON_INTS[operator], (left, right))
    if first is BOOL is second and operator in ("&", "|", "^"):
        return typed.Operation(BOOL, span, _ON_INTS[operator], (left, right))
    if is_number(first) and is_number(second) and operator in _ON_FLOATS:
        return typed.Operation(FLOAT, span, _ON_FLOATS[operator], (as_float(left), as_float(right)))
    if operator == "+" and STRING in (first, second):
        return calls.concatenate([left, right], span)
    if first.kind == "vector" and first is second and operator in _ON_VECTORS:
        return typed.Operation(first, span, _ON_VECTORS[operator], (left, right), first.width)
    if first.kind == "vector" and is_number(second) and operator in _SCALING:
        operands = left, as_float(right)
        return typed.Operation(first, span, _SCALING[operator], operands, first.width)
    if is_number(first) and second.kind == "vector" and operator == "*":
        let = LetBuilder()
        factor = let.bind(as_float(left))
        product = typed.Operation(second, span, op.MULTIPLY_VECTOR, (right, factor), second.width)
        return let.finish(product)
    return None


def _equality(
    scope: Scope, operator: str, left: typed.Expression, right: typed.Expression, span: Span
) -> typed.Expression | None:
    type = scope.common_type(left.type, right.type)
    if type is None:
        return None
    equal: typed.Expression
    if type.kind == "vector":
        let = LetBuilder()
        left, right = let.bind(left), let.bind(right)
        pairs = [
            (typed.Component(FLOAT, span, left, axis), typed.Component(FLOAT, span, right, axis))
            for axis in range(type.width)
        ]
        equal, *others = [typed.Compare(BOOL, span, op.JUMP_EQUAL_FLOAT, *pair) for pair in pairs]
        for other in others:
            equal = typed.Logical(BOOL, span, is_and=True, left=equal, right=other)
        equal = let.finish(equal)
    elif type is FLOAT:
        equal = typed.Compare(BOOL, span, op.JUMP_EQUAL_FLOAT, as_float(left), as_float(right))
    else:
        jumps = dict.fromkeys(("int", "bool", "enum"), op.JUMP_EQUAL_INT)
        opcode = op.JUMP_EQUAL_STRING if type is STRING else jumps.get(type.kind, op.JUMP_SAME)
        equal = typed.Compare(BOOL, span, opcode, left, right)
    return equal if operator == "==" else typed.Not(BOOL, span, equal)


def _ordering(
    operator: str, left: typed.Expression, right: typed.Expression, span: Span
) -> typed.Expression | None:
    if operator not in ("<", "<=", ">", ">="):
        return None
    first, second, greater = left.type, right.type, operator.startswith(">")
    if first is second and first.kind in ("int", "enum", "string"):
        opcode = op.JUMP_LESS_STRING if first is STRING else op.JUMP_LESS_INT
        if operator.endswith("="):
            opposite = typed.Compare(BOOL, span, opcode, left, right, swapped=not greater)
            return typed.Not(BOOL, span, opposite)
        return typed.Compare(BOOL, span, opcode, left, right, swapped=greater)
    if is_number(first) and is_number(second):
        # Not the negation of the opposite test, since every comparison with nan is false.
        opcode = op.JUMP_AT_MOST_FLOAT if operator.endswith("=") else op.JUMP_LESS_FLOAT
        return typed.Compare(BOOL, span, opcode, as_float(left), as_float(right), swapped=greater)
    return None


def unary(scope: Scope, operator: str, operand: typed.Expression, span: Span) -> typed.Expression:
    type = operand.type
    if operator == "~" and type is INT:
        return typed.Operation(INT, span, op.XOR, (operand, typed.Constant(INT, span, -1)))
    if operator == "+" and (is_number(type) or type.kind == "vector"):
        return operand if type is INT else as_float(operand)
    if operator == "-":
        if is_number(type) and isinstance(operand, typed.Constant):
            assert isinstance(operand.value, int | float)
            wraps = type is INT and operand.value == ~MAX_INT  # The least int negates to itself.
            return typed.Constant(type, span, operand.value if wraps else -operand.value)
        if type is INT:
            zero = typed.Constant(INT, span, 0)
            return typed.Operation(INT, span, op.SUBTRACT_INT, (zero, operand))
        if is_number(type):
            return typed.Operation(FLOAT, span, op.NEGATE_FLOAT, (as_float(operand),))
        if type.kind == "vector":
            factors = operand, typed.Constant(FLOAT, span, -1.0)
            return typed.Operation(type, span, op.MULTIPLY_VECTOR, factors, type.width)
        receiver, methods = calls.find_methods(scope, operand, "operator-()", span)
        if methods:
            return calls.invoke(scope, methods, receiver, [], span)
    raise CompileError(span, f"'{operator}' cannot take {type}")


def cast(scope: Scope, type: Type, operand: typed.Expression, span: Span) -> typed.Expression:
    source = operand.type
    if type.kind == "class" == source.kind:
        layout = scope.program.numbers.layout(type.name)
        return typed.Operation(type, span, op.CAST, (operand,), layout)
    if type is INT and source.kind in ("int", "bool", "enum"):
        return typed.Operation(INT, span, op.MOVE_INT, (operand,))
    if type is INT and is_number(source):
        return typed.Operation(INT, span, op.TO_INT, (as_float(operand),))
    if type.kind == "enum" and source is INT:
        return typed.Operation(type, span, op.TO_ENUM, (operand,), type)
    if type is STRING:
        return as_text(operand)
    if converted := scope.try_convert(operand, type):
        return converted
    hint = "toInt and toFloat read numbers from text" if source is STRING else ""
    raise CompileError(span, f"cannot cast {source} to {type}", hint)

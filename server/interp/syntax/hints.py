"""This module holds the hints for words that people bring from C, Java and Python.

The words are not reserved: they are looked up only once a text has been found wrong.
"""


def _by_word(advice: dict[str, str]) -> dict[str, str]:
    return {word: text for words, text in advice.items() for word in words.split()}


# These are other languages' keywords, and their operators that are two tokens in oRis.
KEYWORD_HINTS = _by_word(
    {
        "public private protected": "leave it out: all members and bases are public",
        "virtual override": "leave it out: all methods are virtual",
        "abstract": "leave it out: a method may be a prototype, with no body",
        "unsigned signed": "leave it out: an int has 64 bits and a sign",
        "final": "write 'const'",
        "struct interface": "write 'class'",
        "extends implements": "bases follow a colon, as in: class Sheep : Animal, Edible",
        "import using": 'another file is read with: include "file.ors";',
        "function func fn": "a function starts with its result's type, as in: void f(int x)",
        "try catch finally": "there is no try or catch: an error ends its own flow",
        "throw raise": 'a flow fails with: error("text");',
        "synchronized": "a critical section is written: execute { ... }",
        "goto": "use 'break', 'continue' or 'return'",
        "elif elseif": "write 'else if'",
        "foreach in": "an array is walked with: for (int x : array)",
        "instanceof": 'write o.isA("Class")',
        "and": "write '&&'",
        "or": "write '||'",
        "not": "write '!'",
        "->": "a member follows a dot",
        "**": "for a power, use pow(x, y)",
        "===": "write '=='",
        "!==": "write '!='",
    }
)

NAME_HINTS = KEYWORD_HINTS | _by_word(
    {
        "null NULL None nil nullptr none": "did you mean 'NONE'?",
        "True": "did you mean 'true'?",
        "False": "did you mean 'false'?",
        "self": "did you mean 'this'?",
        "super": "name the base, as in Base::method() or Base::new()",
        "double": "write 'float'",
        "long short byte Integer size_t": "write 'int'",
        "boolean": "write 'bool'",
        "String str char": "write 'string'",
        "var let auto": "write 'def'",
        "List ArrayList vector": "an array is written int[]",
        "Map HashMap dict": "a map is written map<string, int>",
        "Math math std": "the library's functions need no prefix, as in sqrt(x)",
        "System printf puts cout": "print(...) and println(...) write any values",
        "len strlen sizeof": "strings, arrays and maps have the method size()",
        "rand": "use random() or randomInt(low, high)",
    }
)

METHOD_HINTS = _by_word(
    {
        "length len count isEmpty empty": "did you mean 'size'?",
        "add append push_back": "an array grows with push(x)",
        "get put set": "an element is read and written with [...]",
        "containsKey": "did you mean 'has'?",
        "charAt": "did you mean 'at'?",
        "equals": "compare with '=='",
        "toString": "format(...) gives any value as text",
    }
)

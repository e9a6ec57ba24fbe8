"""KQML's text form and conversations, with the stock server of Finin and others (1994)."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oris
from tests.assets.lib.libraries import literal, printed, world_with

ASK_ONE = (
    "(ask-one :sender joe :content (PRICE IBM ?price) :receiver stock-server "
    ":reply-with ibm-stock :language LPROLOG :ontology NYSE-TICKS)"
)


@pytest.fixture(scope="module")
def world():
    return world_with("kqml")


def read(world, text, call):
    return world.eval(f"readKqml({literal(text)}).{call}")


@pytest.mark.parametrize(
    "text",
    [
        ASK_ONE,
        "(eos)",
        '(ask-all :content "price(IBM, [?price, ?time])" :language standard_prolog)',
        "(advertise :language KQML :content (monitor :content (PRICE ?x ?y)))",
        '(tell :content \'(a `(b ,c)) :comment "a \\"(\\" and a \\\\")',
    ],
)
def test_a_text_is_written_as_it_was_read(world, text):
    assert read(world, text, "text()") == text


@pytest.mark.parametrize(
    "text", ["(ask-one :aspect :all)", "(ask-one :aspect :all :force :x :n 1)"]
)
def test_a_value_may_start_with_a_colon(world, text):
    assert (read(world, text, 'get("aspect")'), read(world, text, "text()")) == (":all", text)
    assert world.eval('new Performative("a").set("aspect", ":all").text()') == "(a :aspect :all)"


def test_parameters_by_name(world):
    assert read(world, ASK_ONE, "verb") == "ask-one"
    assert read(world, ASK_ONE, "content()") == "(PRICE IBM ?price)"
    assert read(world, ASK_ONE, 'get(":Reply-With")') == "ibm-stock"
    assert read(world, ASK_ONE, 'has("in-reply-to")') is False


def test_layout_capitals_and_counted_strings(world):
    text = '\r\n( TELL\r\n\t:Content #7"a "b" )\r\n  :n #3 )\r\n'
    assert read(world, text, "text()") == '(tell :content "a \\"b\\" )" :n #3)'


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.text(alphabet="ab1 ()\"\\'`,#:\né", max_size=8))
def test_any_value_survives_the_text_form(world, value):
    message = f'new Performative("tell").set("content", {literal(value)}).set("next", "1")'
    assert world.eval(f"readKqml({message}.text()).content()") == value


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"()\"\\',", " ", " :a ", " b", '#2"']), max_size=7))
def test_any_text_is_read_or_refused_with_its_place(world, pieces):
    text = "(tell" + "".join(pieces) + ")"
    if problem := world.eval(f"kqmlProblem({literal(text)})"):
        assert problem.startswith("line 1, column ")
    else:
        written = read(world, text, "text()")
        assert read(world, written, "text()") == written


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "line 1, column 1: expected '(', found the end"),
        ("tell", "line 1, column 1: expected '(', found 'tell'"),
        ("()", "line 1, column 2: expected a performative, such as 'tell', found ')'"),
        ("(tell\n :content (a b", "line 2, column 11: this '(' is never closed"),
        ('(tell :content "a)', "line 1, column 16: this string is never closed"),
        ("(tell hi)", "line 1, column 7: expected a parameter, such as ':content', found 'hi'"),
        ("(tell :content)", "line 1, column 15: expected a value for :content, found ')'"),
        ("(tell :a :b c)", "line 1, column 10: expected a value for :a, found ':b'"),
        ("(tell :a 1 :A 2)", "line 1, column 12: ':A' is given twice"),
        ("(tell :a ')", "line 1, column 11: expected a value, found ')'"),
        ("(tell))", "line 1, column 7: expected the end, found ')'"),
        ('(tell :a #99"b)', "line 1, column 10: this string is shorter than its count"),
    ],
)
def test_a_wrong_text_is_refused_with_the_reason(world, text, problem):
    assert world.eval(f"kqmlProblem({literal(text)})") == problem
    with pytest.raises(oris.RunError) as raised:
        read(world, text, "verb")
    assert problem in str(raised.value)


def test_nesting_is_not_limited_by_the_call_stack(world):
    assert world.eval(f'kqmlProblem("(tell :a {"(" * 12000}{")" * 12000})")') == ""


def test_a_list_is_taken_apart(world):
    assert world.eval('kqmlParts("(at \\"Old Town\\" (3 4))")') == ["at", "Old Town", "(3 4)"]


MARKET = """
class Server : KnowledgeBase {
  void main(void) { answer(waitMessage("Performative")); }
}
class Joe {
  Conversation ask(string verb, string content) {
    return new Performative(verb, content).ask(Server.1);
  }
  void hear(Conversation talk) {
    for (Performative m = talk.next(1000); m != NONE; m = talk.next(1000)) {
      println(m.verb, " ", m.content(), m.get("comment"));
    }
    println(talk.isOpen() ? "open" : "over");
  }
}
execute {
  new Joe; new Server;
  for (string fact : ["(PRICE IBM 14)", "(PRICE  DEC (9 1/2))"]) Server.1.know(fact);
  for (string fact : ["(OWNS DEC DEC)", "(OWNS IBM DEC)"]) Server.1.know(fact);
}
"""


def as_joe(code, **options):
    return printed("knowledge", f"{MARKET} Joe.1::start {{ {code} }}", **options)


@pytest.mark.parametrize(
    ("verb", "content", "replies"),
    [
        ("ask-one", "(PRICE IBM ?price)", ["tell (PRICE IBM 14)"]),
        ("ask-one", "(PRICE SUN ?price)", ["sorry "]),
        ("ask-if", "(PRICE IBM 14)", ["tell (PRICE IBM 14)"]),
        ("ask-if", "(PRICE IBM)", ["deny (tell :content (PRICE IBM))"]),
        ("ask-all", "(PRICE ?x ?y)", ["tell ((PRICE IBM 14) (PRICE DEC (9 1/2)))"]),
        ("ask-all", "(OWNS ?x ?x)", ["tell ((OWNS DEC DEC))"]),
        ("stream-all", "(OWNS ?x DEC)", ["tell (OWNS DEC DEC)", "tell (OWNS IBM DEC)", "eos "]),
        ("achieve", "(PRICE IBM 99)", ["sorry "]),
        ("ask-one", "(PRICE", ["error in the content, line 1, column 1: this '(' is never closed"]),
    ],
)
def test_a_knowledge_base_answers(verb, content, replies):
    assert as_joe(f'hear(ask("{verb}", "{content}"));') == [*replies, "over"]


@pytest.mark.parametrize(
    ("content", "replies", "owners"),
    [
        ("(tell :content (OWNS IBM DEC))", [], "DEC"),
        ("(TELL :language KIF :content (OWNS ?x DEC))", [], ""),
        ("(OWNS IBM DEC)", [], "DEC"),
        ("(untell :content (OWNS SUN DEC))", [], "DEC IBM SUN"),
        ("(deny :content (tell :content (OWNS SUN DEC)))", [], "DEC IBM SUN"),
        ("(deny :content (untell :content (OWNS IBM DEC)))", [], "DEC"),
        ("(deny :content (deny :content (tell :content (OWNS IBM DEC))))", [], "DEC"),
        ("(achieve :content (OWNS IBM DEC))", ["sorry"], "DEC IBM"),
        ('(tell :content "(OWNS")', ["error"], "DEC IBM"),
        ("(tell :content", ["error"], "DEC IBM"),
        ("", ["error"], "DEC IBM"),
    ],
)
def test_a_deny_does_the_opposite_of_the_performative_that_it_holds(content, replies, owners):
    *heard, _, known = as_joe(f"""hear(ask("deny", {literal(content)}));
        string[] owners;
        for (string fact : Server.1.recall("(OWNS ?x DEC)")) owners.push(kqmlParts(fact)[1]);
        println("owners: ", owners.join(" "));""")
    assert ([line.split()[0] for line in heard], known) == (replies, f"owners: {owners}")


def test_a_no_is_a_deny_in_kqml_of_a_tell_in_the_questions_language():
    lines = as_joe("""
        Performative no = readKqml("(ask-if :content (A) :language KIF)").ask(Server.1).next();
        println(no.verb, " ", no.get("language"), " ", no.content());""")
    assert lines == ["deny KQML (tell :content (A) :language KIF)"]


def test_the_textbook_exchange_in_text():
    lines = as_joe(f"""readKqml({literal(ASK_ONE)}).sendTo(Server.1);
        Performative m = waitMessage("Performative");
        println(m.getEmitter(), " ", m.text());""")
    assert lines == [
        "Server.1 (tell :content (PRICE IBM 14) :sender stock-server :receiver joe "
        ":in-reply-to ibm-stock :language LPROLOG :ontology NYSE-TICKS)"
    ]


def test_replies_find_their_own_conversations_and_spare_the_mailbox():
    lines = as_joe("""
        Conversation first = ask("ask-one", "(PRICE IBM ?p)"), second = ask("ask-if", "(A)");
        hear(second); hear(first); println(getNbMessages());""")
    assert lines == ["deny (tell :content (A))", "over", "tell (PRICE IBM 14)", "over", "0"]


def test_a_subscription_lasts_until_it_is_discarded():
    lines = as_joe("""
        Conversation talk = ask("subscribe", "(ask-one :content (PRICE IBM ?p))");
        new Performative("untell", "(PRICE ?x ?y)").sendTo(Server.1);
        new Performative("tell", "(PRICE IBM 15)").sendTo(Server.1);
        hear(talk);
        talk.close();
        Server.1.know("(PRICE IBM 16)");
        hear(talk);
        waitCycles(2);
        println(Server.1._subscriptions.size(), getNbMessages());""")
    heard = ["tell (PRICE IBM 14)", "untell (PRICE IBM 14)", "tell (PRICE IBM 15)"]
    assert lines == [*heard, "open", "over", "00"]


def test_a_reply_that_was_read_from_text_reaches_its_conversation():
    lines = as_joe("""Server.1.suspend();
        Conversation talk = ask("ask-one", "(A)");
        string label = Server.1.getNextMessage("Performative").get("reply-with");
        readKqml("(tell :content (B) :in-reply-to " + label + ")").sendTo(this);
        hear(talk);""")
    assert lines == ["tell (B)", "over"]


def test_a_partner_or_an_asker_may_vanish():
    assert as_joe('def talk = ask("ask-if", "(A)"); delete Server.1; hear(talk);') == ["over"]
    assert as_joe('ask("ask-if", "(A)"); delete this;') == []


def test_a_message_is_sent_once():
    again = "Performative.1 has been sent already: make one for each recipient, or broadcast it"
    code = 'def m = new Performative("eos"); m.sendTo(this); m.sendTo(Server.1);'
    as_joe(code, failures=[again])

% The Prolog half of the bridge; runtime_process.py describes the lines that it reads and writes.
% Each request runs in a thread of its own, and each knowledge base is a module.

:- module(oris, [oris/2, oris/3]).
:- use_module(library(http/json)).

:- dynamic working/2.              % Request, Thread
:- dynamic loaded/2.               % Module, Source
:- dynamic generation/2.           % Module, its generation after the latest load
:- thread_local serving/2.         % Request, Module
:- thread_local complaint/1.       % An error of the load that is under way

max_characters(4_000_000).         % In one answer. At four bytes each, they fit the bridge's limit.
max_term_depth(100).

% Programs' own output goes to standard error, and they read nothing.
serve :-
    stream_property(In, alias(user_input)),
    stream_property(Out, alias(user_output)),
    forall(member(Stream, [In, Out, user_error]), set_stream(Stream, encoding(utf8))),
    set_prolog_flag(encoding, utf8),
    set_prolog_flag(debug_on_error, false),
    set_stream(Out, alias(answers)),
    set_stream(user_error, alias(user_output)),
    set_output(user_error),
    open_string("", Nothing),
    set_stream(Nothing, alias(user_input)),
    set_input(Nothing),
    prompt(_, ''),
    repeat,
    read_line_to_string(In, Line),
    (   Line == end_of_file
    ->  !
    ;   atom_json_dict(Line, Request, [value_string_as(atom), null('NONE')]),
        once(take(Request.do, Request)),
        fail
    ).

% A request to stop, resume or forget is done at once. Any other starts a thread.
take(stop, Request) :-
    forall(working(Request.id, Thread), catch(thread_signal(Thread, abort), _, true)).
take(resume, Request) :-
    forall(working(Request.id, Thread), thread_send_message(Thread, result(Request.result))).
take(forget, Request) :-
    Module = Request.module,
    retractall(generation(Module, _)),
    forall(retract(loaded(Module, Source)), unload_file(Source)),
    forall(own_dynamic(Module, Head), retractall(Module:Head)).
take(Kind, Request) :-
    Id = Request.id,
    with_mutex(oris_working,
               ( thread_create(work(Kind, Request), Thread, [detached(true), at_exit(leave(Id))]),
                 assertz(working(Id, Thread))
               )).

% This silences the warning that a stopped request's thread was aborted.
:- multifile user:message_hook/3.
user:message_hook(abnormal_thread_completion(_, exception(Ball)), _, _) :-
    is_abort(Ball).

is_abort('$aborted').
is_abort(unwind(_)).

% A goal may end its own thread, and so give no answer. A second answer is ignored.
leave(Id) :-
    with_mutex(oris_working, retractall(working(Id, _))),
    answer(_{id: Id, error: "the query was aborted"}).

% Head is a dynamic predicate that the module defines itself.
own_dynamic(Module, Head) :-
    current_predicate(_, Module:Head),
    predicate_property(Module:Head, dynamic),
    \+ predicate_property(Module:Head, imported_from(_)).

work(Kind, Request) :-
    catch(carry_out(Kind, Request), Error, refuse(Kind, Request, Error)).

refuse(_, _, Error) :-
    is_abort(Error),
    !.
refuse(load, Request, Error) :-
    explanation(Error, Text),
    answer(_{id: Request.id, error: Text}).
refuse(solve, _, Error) :-
    explanation(Error, Text),
    step(_{thrown: Text}).

carry_out(load, Request) :-
    _{id: Id, module: Module, name: Name, text: Text} :< Request,
    % Prolog loads a file into one module only, so each load gets a source name of its own.
    format(atom(Source), '~w (~w)', [Name, Id]),
    setup_call_cleanup(
        ( open_string(Text, Stream), set_stream(Stream, file_name(Name)) ),
        load_clauses(Module, Source, Stream),
        close(Stream)),
    (   complaint(Complaint)
    ->  unload_file(Source),
        throw(oris(Complaint))
    ;   assertz(loaded(Module, Source)),
        note_generation(Module),
        answer(_{id: Id, value: true})
    ).
carry_out(solve, Request) :-
    _{id: Id, module: Module, goal: Text, values: Values, most: Most} :< Request,
    assertz(serving(Id, Module)),
    ( generation(Module, _) -> true ; note_generation(Module) ),
    read_goal(Text, Module, Goal, Variables),
    maplist(bind(Variables), Values),
    Limited = ( Most > 0 -> limit(Most, Module:Goal) ; Module:Goal ),
    findall(Solution, ( Limited, solution(Variables, Solution) ), Solutions),
    step(_{solutions: Solutions}).

% Parses a goal, and refuses any text after it but a full stop.
read_goal(Text, Module, Goal, Variables) :-
    term_string(Goal, Text, [variable_names(Variables), module(Module), subterm_positions(Place)]),
    (   Goal \== end_of_file,
        arg(2, Place, End),
        sub_string(Text, End, _, 0, After),
        split_string(After, "", " \t\r\n.", [""])
    ->  true
    ;   throw(oris("a query is one goal: join several with commas"))
    ).

bind(Variables, [Name, Json]) :-
    (   memberchk(Name = Variable, Variables)
    ->  json_term(Json, Variable)
    ;   format(string(Text), 'the query has no variable called ~w', [Name]),
        throw(oris(Text))
    ).

solution(Variables, Solution) :-
    findall(Name-Json,
            ( member(Name = Value, Variables),
              \+ sub_atom(Name, 0, 1, _, '_'),
              term_json(Value, Json)
            ),
            Pairs),
    dict_pairs(Solution, _, Pairs).

% Loading prints its errors and goes on, so they are gathered here, and fail it afterwards.
load_clauses(Module, Source, Stream) :-
    asserta((user:thread_message_hook(Message, Level, _) :- oris:complain(Message, Level))),
    load_files(Module:Source, [stream(Stream), silent(true)]).

complain(Message, Level) :-
    ( Level == error ; Level == warning, memberchk(Message, [goal_failed(_, _), error(_, _)]) ),
    !,
    explanation(Message, Text),
    (   Message \= error(syntax_error(_), _), source_location(File, Line)
    ->  format(string(Placed), '~w:~w: ~w', [File, Line, Text])
    ;   Placed = Text
    ),
    assertz(complaint(Placed)).

% Words an exception or a message as one line. The bridge's own errors are oris(Text).
explanation(oris(Text), Text) :- !.
explanation(error(resource_error(_), _), "out of stack or memory: the search may have no end") :- !.
explanation(error(Formal, context(_, Detail)), Text) :-
    Formal = existence_error(procedure, _:Predicate),
    var(Detail),
    !,
    format(string(Text), 'there is no predicate ~q', [Predicate]).
explanation(Message, Text) :-
    catch(phrase(prolog:translate_message(Message), Lines), _, fail),
    Lines \= ['Unknown message: ~p'-_],
    !,
    with_output_to(string(Printed), print_message_lines(current_output, '', Lines)),
    normalize_space(string(Text), Printed).
explanation(Ball, Text) :-
    format(string(Text), 'the query threw ~W', [Ball, [quoted(true), max_depth(10)]]).

%!  oris(+Instance, +Call) is det.
%!  oris(+Instance, +Call, ?Result) is semidet.
%
%   Has the flow that made the query call a method, or read an attribute.

oris(Instance, Call) :-
    oris(Instance, Call, _).

oris(Instance, Call, Result) :-
    must_be(atom, Instance),
    must_be(callable, Call),
    ( serving(_, _) -> true ; throw(oris("only a query's own thread can call oRis")) ),
    ( compound(Call) -> compound_name_arguments(Call, Name, Terms) ; Name = Call, Terms = [] ),
    maplist(argument_json, Terms, Arguments),
    maplist(atom_string, [Instance, Name], [Callee, Member]),
    step(_{call: [Callee, Member, Arguments]}),
    thread_get_message(result(Results)),
    ( Results = [Json] -> json_term(Json, Result) ; true ).

argument_json(Term, Json) :-
    must_be(ground, Term),
    (   is_list(Term)
    ->  maplist(argument_json, Term, Json)
    ;   compound(Term)
    ->  format(string(Json), '~w', [Term])
    ;   term_json(Term, Json)
    ).

% Asserting is told apart from loading, since only what was loaded comes back after a restart.
note_generation(Module) :-
    ( generation(Module, _), has_changed(Module) -> true
    ; latest_change(Module, Now), retractall(generation(Module, _)), assertz(generation(Module, Now))
    ).

has_changed(Module) :-
    generation(Module, Then),
    latest_change(Module, Now),
    Now > Then.

latest_change(Module, Latest) :-
    findall(Generation,
            ( own_dynamic(Module, Head),
              predicate_property(Module:Head, last_modified_generation(Generation))
            ),
            Generations),
    max_list([0|Generations], Latest).

% Sends a search's next answer: its solutions, its error, or a call that oRis is to make.
step(Step) :-
    serving(Id, Module),
    ( has_changed(Module) -> Changed = true ; Changed = false ),
    answer(_{id: Id, value: Step.put(changed, Changed)}).

answer(Answer) :-
    atom_json_dict(Line, Answer, [as(string), width(0)]),
    max_characters(Most),
    (   string_length(Line, Length), Length > Most
    ->  format(string(Text), 'the answer has more than ~D characters', [Most]),
        throw(oris(Text))
    ;   % A thread that is stopped must not leave half a line.
        sig_atomic(with_mutex(oris_answers, send_line(Line)))
    ).

send_line(Line) :-
    format(answers, '~s~n', [Line]),
    flush_output(answers).

term_json(Term, Json) :-
    max_term_depth(MaxDepth),
    term_json(Term, MaxDepth, Json).

term_json(_, 0, _) :-
    !,
    max_term_depth(MaxDepth),
    format(string(Text), 'a term is cyclic, or nested more than ~d deep', [MaxDepth]),
    throw(oris(Text)).
term_json(Term, _, null) :- var(Term), !.
term_json(Term, _, Term) :- ( integer(Term) ; Term == true ; Term == false ), !.
term_json(Term, _, Term) :-
    float(Term),
    float_class(Term, Class),
    \+ memberchk(Class, [infinite, nan]),
    !.
term_json(Term, _, Json) :- rational(Term), !, Json is float(Term).
term_json(Term, Depth, Json) :-
    is_list(Term),
    !,
    Deeper is Depth - 1,
    maplist(item_json(Deeper), Term, Json).
term_json(Term, Depth, _{'$functor': Functor, arguments: Arguments, text: Text}) :-
    compound(Term),
    !,
    compound_name_arguments(Term, Name, Terms),
    format(string(Functor), '~w', [Name]),
    term_json(Terms, Depth, Arguments),
    format(string(Text), '~w', [Term]).
term_json(Term, _, Json) :-
    format(string(Json), '~w', [Term]).

item_json(Depth, Term, Json) :-
    term_json(Term, Depth, Json).

json_term(Json, Term) :-
    (   is_list(Json)
    ->  maplist(json_term, Json, Made)
    ;   is_dict(Json), get_dict('$functor', Json, Name)
    ->  get_dict(arguments, Json, Arguments),
        maplist(json_term, Arguments, Terms),
        compound_name_arguments(Made, Name, Terms)
    ;   is_dict(Json)
    ->  dict_pairs(Json, _, Pairs),
        findall(Key-Value, ( member(Key-Each, Pairs), json_term(Each, Value) ), Made)
    ;   Made = Json
    ),
    Term = Made.

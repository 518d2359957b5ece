import json

from dspy.lm15 import FunctionTool
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support.server import Say, session_for

from evolution.programs.evolving import TextProgram, ToolsProgram, on_agent


@settings(max_examples=40)
@example("", "")
@given(*[st.text(" \t\r\n\fa{é")] * 2)
def test_any_text_survives_a_copy_a_save_and_an_optimizer_that_changes_nothing(text, other):
    program, loaded = TextProgram(text, "head\n").deepcopy(), TextProgram(other, "head\n")
    signature = program.answer.signature
    program.answer.signature = signature.with_instructions(signature.instructions)
    loaded.load_state(json.loads(json.dumps(program.dump_state())))
    assert program.text == loaded.text == "head\n" + text


def test_what_an_optimizer_puts_in_a_tools_predictor_is_what_the_model_is_offered(server):
    server.models["agent"] = lambda _: Say(calls=[("grep", {})])
    empty = {"type": "object", "properties": {}}
    program = ToolsProgram(
        [FunctionTool("grep", "Look.", empty), FunctionTool("ls", " \tList.", empty)]
    )
    grep = dict(program.named_predictors())["descriptions['grep']"]
    grep.signature = grep.signature.with_instructions("Find\ttext.\n")

    with session_for(server) as run, on_agent(run.settings, run.models, run.retry):
        attempt = program(task_input="Where is it?").attempt

    offered = [tool["function"]["description"] for tool in server.requests[0].body["tools"]]
    assert offered == ["Find\ttext.\n", " \tList."]
    assert [call.name for call in attempt.tool_calls] == ["grep"] and attempt.usage.tokens

"""Prove plainer descriptions for the tool-picker set (MetaTool's ToolE) on the real local model.

A large model wrote them in one try, from the originals and the small model's confusions on the
training and validation cases. No search is involved.

Usage: python benchmarks/tool_picker.py DATA_FOLDER OUT [HELD_OUT_CASES_A_TOOL]
"""

import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

from evolution.cli.options import carry_out
from evolution.domain.settings import Settings
from evolution.flow.comparing import comparison_job
from evolution.flow.job import Job
from evolution.phases import RunRequest
from evolution.session import Session
from evolution.tools.job import setup_for

DESCRIPTIONS = {
    "FinanceTool": "Get stock prices, cryptocurrency prices, options data, and financial news "
    "and analysis of markets and companies.",
    "NewsTool": "Get the latest news and headlines about any topic, event or country.",
    "WeatherTool": "Get the current weather, forecasts, temperature, rain, wind, radar and "
    "weather alerts for any place.",
    "JobTool": "Search for job openings, and get help with resumes, interviews and careers.",
    "CourseTool": "Find online courses, classes and lessons to learn a subject or a language.",
    "ResearchFinder": "Search for academic papers, research articles, studies and scientific "
    "publications on any topic.",
    "RepoTool": "Search GitHub for repositories and open source projects, and read their files, "
    "structure and code snippets.",
    "ProductSearch": "Search for products to buy. Get shopping recommendations, product prices, "
    "deals, reviews and comparisons for any item.",
}


def prepare_proof(session: Session, file: str, most: int) -> Job:
    setup, seen, cases = setup_for(session, file), Counter[str | None](), []
    for case in (case for case in setup.cases if case.split == "holdout"):
        seen[case.expected_tool] += 1
        cases += [case] if seen[case.expected_tool] <= most else []
    after = setup.target.with_parts(setup.target.base, DESCRIPTIONS)
    return comparison_job(session, replace(setup, cases=cases), after)


if __name__ == "__main__":
    data, out, *most = sys.argv[1:]
    arguments = {"file": f"{data}/tools.json", "most": int(most[0]) if most else 25}
    settings = Settings(
        dataset_path=f"{data}/cases.jsonl",
        eval_model="local",
        out=Path(out),
        repeats=1,
        max_tokens=48,
        workers=1,
    )
    carry_out(RunRequest("benchmark", "tool-picker", arguments, prepare_proof), settings)

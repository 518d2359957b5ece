"""Telling a correction from any other next message. The wordings are model-written."""

import pytest

from evolution.cases.history.corrections import is_correction

CORRECTIONS = [
    "No, south.",
    "That's not right",
    "You forgot the header",
    "No, that is wrong. I said Monday.",
    "That's not what I asked for.",
    "Why did you merge it? I only wanted a review.",
    "Please don't post comments without asking me first.",
    "Too long. Three bullets at most.",
    "We use pnpm here, not npm.",
    "The dates should be day first.",
    "Hmm, the total doesn't add up.",
    "Where's the summary?",
    "Thanks, but the link is broken.",
    "From now on, put the ticket number in the title.",
    "You merged it without asking.",
    "Still failing.",
    "Those links all 404.",
    "Prices go in euros.",
    "Stick to the template.",
    "Use metric units instead.",
    "That command gave me an error",
    "I can't read this on my phone, no tables please",
    "stop adding emojis",
    "Half of those papers are from 2019",
    "It's in the wrong folder",
    "Actually it goes to the east dock.",
    "Can you make it shorter?",
    "Use ISO dates please",
    "This is for the staging cluster, you did prod",
    "ugh, again with the bullet points",
    "The second one isn't a bug.",
    "That file doesn't exist.",
    "I needed it in French.",
    "Didn't I say to keep it under 100 words?",
    "The email bounced.",
    "I didn't say you could cancel it.",
    "You answered a different question.",
    "Looks good except for the date.",
]
OTHERS = [
    "Perfect!",
    "No, thanks.",
    "Now the next",
    "No header here",
    "No, sorry, I meant Tuesday.",
    "Actually, I meant Friday, my mistake.",
    "No wait, my bad, I typed the wrong day.",
    "No wait, I said Monday but I meant Wednesday.",
    "Ah, wrong date on my end. It's the 14th.",
    "I made a typo, it should be Smith.",
    "Sorry, that should have been Thursday.",
    "No, sorry, I was looking at the wrong week.",
    "I accidentally said March. It's April.",
    "That will do.",
    "The team loved it.",
    "Now the frontend one please.",
    "No problem, thanks!",
    "Now review PR 14, and don't merge it.",
    "What's wrong with the build on main?",
    "Great, that's exactly what I asked for.",
    "Not bad at all.",
    "Can you also check why the tests are missing from CI?",
    "No, that's all.",
    "Thanks, I'd never have spotted that.",
    "Yes, go ahead.",
    "Nope, all good.",
    "You're right, my code was wrong.",
    "Find out why the deploy didn't work yesterday.",
    "Actually, that's perfect.",
    "Don't worry about the rest.",
    "Thanks! Next time I'll send the link.",
    "Do the same for PR 15",
    "Actually, it works now, thanks",
    "Thanks again",
    "The van has just left.",
    "The team is reviewing it.",
    "It went out at nine.",
    "Keep me posted.",
    "Option B please.",
    "No, go ahead.",
    "Not a bad price.",
]


def test_corrections_are_found_however_they_are_worded():
    assert [text for text in CORRECTIONS if not is_correction(text)] == []


def test_thanks_new_requests_and_own_slips_are_not():
    assert [text for text in OTHERS if is_correction(text)] == []


@pytest.mark.parametrize(
    ("message", "is_one"), [("No.", False), ("No, use the draft.", False), ("No, too long.", True)]
)
def test_an_answer_to_the_agents_question_is_none(message, is_one):
    assert is_correction(message, "Shall I post it?") == is_one
    assert is_correction(message, "Posted. Anything else?")


def test_the_agents_admission_tells_in_any_language_and_a_new_use_needs_plain_words():
    assert is_correction("Glas geht nach Süden", "North.", "You're right, it goes south.")
    assert not is_correction("Glas geht nach Süden", "North.", "South.")
    assert not is_correction("The next crate holds seeds.", starts_afresh=True)
    assert is_correction("You forgot the seeds.", starts_afresh=True)

"""`evolve check`: what is wrong with the skills, and what a change to them broke or lost."""

- id: evolve-check
  name: Check the skills
  entry: gates/pre-commit
  language: script
  pass_filenames: false
  always_run: true

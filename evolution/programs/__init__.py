"""The DSPy programs: what evolves, and the models that judge, write and propose."""

"""Time everything that users call beside the plain code that they would write instead."""

"""The benchmark of generating text and transcribing speech: `tools/dev bench-generate`."""

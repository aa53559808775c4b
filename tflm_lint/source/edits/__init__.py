"""Works out edits to source files. Each is safe, or else raises `NoEditError` with the reason."""

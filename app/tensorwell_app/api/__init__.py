"""The HTTP side: routes, problems and admission. It is handed an engine, and imports no torch."""

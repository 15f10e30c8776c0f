"""`kerascap serve`: one warm model behind the HTTP protocols of OpenAI and Ollama."""

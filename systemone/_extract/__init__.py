"""`extract`: an ordinary pydantic model as questions, and their answers as an instance of it."""

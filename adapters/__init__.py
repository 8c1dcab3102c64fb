"""The games in other libraries' terms. Each module imports only its own library."""

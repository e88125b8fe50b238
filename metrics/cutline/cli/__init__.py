"""The command-line interface. It only parses arguments, calls the library and prints the results."""

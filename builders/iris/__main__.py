from builders.cli import main

main("iris")

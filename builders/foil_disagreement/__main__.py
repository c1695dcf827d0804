from builders.cli import main

main("foil_disagreement")

from builders.cli import main

main("refcoco_gaze")

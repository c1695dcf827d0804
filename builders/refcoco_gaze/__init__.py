"""RefCOCO-Gaze: scanpaths recorded while a spoken expression picks out an object."""

from builders.pipeline.verbs import Verbs

_verbs = Verbs("refcoco_gaze")
init, example, prepare, build = _verbs.init, _verbs.example, _verbs.prepare, _verbs.build
check = _verbs.check
import_ = _verbs.import_

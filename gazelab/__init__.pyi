from . import plot as plot
from .corpus import Corpus as Corpus
from .download import fetch as fetch
from .errors import InputError as InputError
from .gaze.core import Gaze as Gaze
from .gaze.readers.file import read_gaze as read_gaze
from .gaze.readers.folder import open_gaze as open_gaze
from .gaze.readers.gazebase import open_gazebase as open_gazebase
from .gaze.screen import Screen as Screen
from .gaze.simulator import simulate_gaze as simulate_gaze
from .gaze.simulator import simulate_gazebase as simulate_gazebase
from .scores import score_table as score_table
from .session.core import Session as Session
from .session.egotraj import open_egotraj as open_egotraj
from .session.export import export_egotraj as export_egotraj
from .session.street.simulate import simulate_walks as simulate_walks
from .storage import load as load
from .storage import save as save
from .synthesis.ekyt import EKYT as EKYT
from .synthesis.eyemakeyou import DiffEyeSyn as DiffEyeSyn
from .synthesis.eyemakeyou import EyeMakeYou as EyeMakeYou
from .synthesis.preprocess import reference as reference
from .synthesis.script import scripted_gaze as scripted_gaze
from .synthesis.synthesizer import Synthesizer as Synthesizer
from .tables import export_table as export_table
from .tables import read_table as read_table

__version__: str

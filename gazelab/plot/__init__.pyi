from .display import notebook as notebook
from .gaze import heatmap as heatmap
from .gaze import main_sequence as main_sequence
from .gaze import scanpath as scanpath
from .gaze import spectrum as spectrum
from .gaze import trace as trace
from .training import LiveLoss as LiveLoss
from .training import history as history

from .frames import Frame as Frame
from .frames import FrameSource as FrameSource
from .frames import read_ahead as read_ahead
from .images import ImageFolder as ImageFolder
from .live import LiveCamera as LiveCamera
from .sources import open_frames as open_frames
from .video import Video as Video
from .video import write_video as write_video

import sys

from . import pack

pack(sys.argv[1])

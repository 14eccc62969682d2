"""Where the sources and the built programs are."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
PROGRAMS = ROOT / "tests/programs"

HOTLINE = BUILD / "tools/hotline"
HOTLINED = BUILD / "daemon/hotlined"
SYMBOL_WORKER = BUILD / "daemon/hotline-symbols"

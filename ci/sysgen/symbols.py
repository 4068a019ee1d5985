"""Chooses the symbols of the table and dates them."""

import re
from collections import defaultdict

# cudaTypedefs.h dates these too early. Each value is the first release whose cuda.h declares the symbol.
CORRECTED_DATES = {
    "cuGreenCtxGetId": 13000,
    "cuLaunchHostFunc_v2": 13020,
    "cuMemBatchDecompressAsync": 12080,
    "cuStreamBeginCaptureToCig": 13020,
    "cuStreamEndCaptureToCig": 13020,
}


def select(newest, older):
    """Maps each symbol that some release gives to applications to its declaration in the newest."""
    superseded = newest.superseded_functions()
    functions = {name: superseded[name] for header in older for name in header.functions if name not in newest.functions}
    return dict(sorted({**functions, **newest.functions}.items()))


def dates(header, names):
    """Maps each symbol to the release that introduced it, as 12040 for 12.4."""
    typedefs = header.path.with_name("cudaTypedefs.h").read_text(encoding="utf-8")
    revisions = defaultdict(set)
    for base, date in re.findall(r"\*\s*PFN_(\w+)_v(\d{4,})\)", typedefs):
        revisions[base].add(int(date))

    def date(name):
        # A function has one typedef for each revision of its symbol, so `_v3` is the third oldest.
        base, revision = re.fullmatch(r"(\w+?)(?:_v(\d))?", name).groups("1")
        return CORRECTED_DATES.get(name) or sorted(revisions[base])[int(revision) - 1]

    return {name: date(name) for name in names}

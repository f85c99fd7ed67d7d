"""Every table of speed and scale, in one command. It takes about an hour on two cores."""

import clustering
import comparators_multilabel
import dicnet
import dmhnf
import scale
import speed
from common import main

if __name__ == "__main__":
    epochs = {
        "completer": clustering.epoch,
        "dicnet": dicnet.epoch,
        "sip": comparators_multilabel.epoch,
    }
    tables = (
        *(speed.startup, speed.quick, speed.layer, speed.metrics, speed.predict, speed.cells),
        *(speed.jobs, dmhnf.espgame, scale.rows, scale.shape, scale.search),
    )
    main(__doc__, epochs | {one.__name__: one for one in tables})

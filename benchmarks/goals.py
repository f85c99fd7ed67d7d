"""Every table of speed and scale goals, in one command. It takes about an hour on two cores."""

import clustering
import dicnet
import dmhnf
import scale
import speed
from common import main

if __name__ == "__main__":
    tables = (
        *(dicnet.epoch, clustering.time, speed.quick, speed.layer, speed.metrics, speed.predict),
        *(speed.cells, speed.jobs, dmhnf.espgame, scale.rows, scale.shape, scale.search),
    )
    main(__doc__, {one.__name__: one for one in tables})

"""The named benchmarks: where each comes from, and the shape that it must have."""

from dataclasses import dataclass

_LEAR = "https://lear.inrialpes.fr/people/guillaumin/data/iccv09"
_SIX_VIEW_FILES = "https://drive.google.com/drive/folders/1ey17GpSJEYpYchY6Du_AOj5Yzi2Ml7JU"
_GITHUB = "https://raw.githubusercontent.com"
_COMPLETER = f"{_GITHUB}/XLearning-SCU/2021-CVPR-Completer/ad37110046234341dab63b0ed0c862680a69e27a"
_DSE = f"{_GITHUB}/myliu2048/DSE-FDMC/b78d8506cad427013f1bce9ee13daf5ed6e62241"
_ZHANG = f"{_GITHUB}/ChuanbinZhang/Multi-view-datasets/03ead31e6538322e4e0701c3c28a01595c1a015d"


@dataclass(frozen=True)
class Entry:
    name: str
    about: str
    file: str
    """The .mat file that holds it."""
    samples: int | None
    views: int
    labels: int
    url: str | None = None
    """Of that file, or of a LEAR archive."""
    sha256: str | None = None
    """Only where the file at the address was seen."""
    page: str | None = None
    """Where the .mat file is fetched by hand."""
    variables: tuple[str, ...] = ()
    """The views and then the labels, where the file alone leaves them open."""


def _images(name: str, about: str, samples: int, labels: int, has_archive: bool = True) -> Entry:
    url = f"{_LEAR}/{name}.20091111.tar.bz2" if has_archive else None
    about = f"{about}, in the six views of Guillaumin et al. 2009."
    return Entry(name, about, f"{name}_six_view.mat", samples, 6, labels, url, page=_SIX_VIEW_FILES)


CATALOG = (
    _images("corel5k", "Corel5k: 4,999 images with 260 labels", 4999, 260),
    _images("pascal07", "Pascal VOC 2007: 9,963 images with 20 labels", 9963, 20, False),
    _images("espgame", "ESP Game: 20,770 images with 268 labels", 20770, 268),
    _images("iaprtc12", "IAPR TC-12: 19,627 images with 291 labels", 19627, 291),
    _images("mirflickr", "MIR Flickr: 25,000 images with 38 labels", 25000, 38, False),
    Entry(
        "scene15",
        "Scene-15: 4,485 images of 15 kinds of scene, in three views.",
        "Scene-15.mat",
        samples=4485,
        views=3,
        labels=15,
        url=f"{_COMPLETER}/data/Scene-15.mat",
        sha256="ec33b5e1f53eea04ccacc8b7bdfc6091ed490b04214eb41fd83c05a0a173221f",
    ),
    Entry(
        "landuse21",
        "LandUse-21: 2,100 aerial images of 21 classes, in three views (Yang and Newsam 2010).",
        "LandUse-21.mat",
        samples=2100,
        views=3,
        labels=21,
        url=f"{_COMPLETER}/data/LandUse-21.mat",
        sha256="6441fc42e84a83729e5a6436f4c1544dcc3fe115558458495b165677a732b67f",
    ),
    Entry(
        "caltech101_20",
        "Caltech101-20: images of 20 kinds of object, in six views.",
        "Caltech101-20.mat",
        samples=None,
        views=6,
        labels=20,
        url=f"{_COMPLETER}/data/Caltech101-20.mat",
    ),
    Entry(
        "mnist_usps",
        "MNIST-USPS: 5,000 pairs of handwritten digits, one from each collection.",
        "MNIST_USPS.mat",
        samples=5000,
        views=2,
        labels=10,
        url=f"{_DSE}/data/MNIST_USPS.mat",
        sha256="0130ae9ce7d395543df841d25e84d99354dcb77993006d390d3c42d4c2e3f056",
    ),
    Entry(
        "aloi100",
        "ALOI-100: 10,800 images of 100 objects, in four views.",
        "ALOI.mat",
        samples=10800,
        views=4,
        labels=100,
        url=f"{_ZHANG}/ALOI.mat",
    ),
    Entry(
        "noisy_mnist",
        "NoisyMNIST: digits in two views; the tuning and test parts, as COMPLETER uses them.",
        "NoisyMNIST.mat",
        samples=None,
        views=2,
        labels=10,
        page="https://drive.google.com/file/d/1b__tkQMHRrYtcCNi_LxnVVTwB-TWdj93/view",
        variables=("XV1+XTe1", "XV2+XTe2", "tuneLabel+testLabel"),
    ),
)

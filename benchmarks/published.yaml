# Figures of other programs and papers. NONE OF THEM WAS RERUN by the scripts in this folder.
# A unit is one 4096 x 4096 float32 matrix product.

authors_code:
  # One CPU run each, at the published settings, on the same files as our benchmarks.
  dicnet:
    source: github.com/justsmart/DICNet, commit ab595a7, supervised script
    data: four-view Corel5k, fold 0
    units_per_epoch: 34.9
    validation_ap: {10: 0.275, 30: 0.347, 60: 0.379}
    test_ap_at_epoch_60: 0.358
  sip:
    source: github.com/justsmart/SIP
    data: four-view Corel5k, fold 0
    units_per_epoch: 28.0
    chosen_epoch: 101
    test_ap: 0.395
  completer:
    source: github.com/XLearning-SCU/2021-CVPR-Completer, commit ad37110
    data: Scene-15, first two views, half of the samples incomplete
    units_per_epoch: 1.48
    acc: 0.382
    nmi: 0.406
    ari: 0.221
  # The next five are on Scene-15 as above, and the units are of a whole schedule.
  divide: {source: "github.com/XLearning-SCU/2024-AAAI-DIVIDE, commit c31e2a8", units: 211, acc: 0.413, nmi: 0.440}
  vital:
    source: github.com/He-Changhao/2024-MM-VITAL, commit fddb4f9
    data: half of the rows unaligned, and none missing
    units: 168
    acc: 0.419
    nmi: 0.421
  # These three times are extrapolated from 17 epochs of each stage.
  cpspan: {source: "github.com/jinjiaqi1998/CPSPAN, commit 1b74cea", units: 367}
  dvimc: {source: "github.com/tkkxgh/DVIMC-pytorch, commit bc1b05f", units: 798}
  apadc: {source: "github.com/SubmissionsIn/APADC, commit bb59329", units: 2796}
  emotions:
    # Test AP with all labels and with a third hidden, under Octave 7.3. The first 400 songs train.
    naim3l: {source: "github.com/EverFAITH/NAIM3L, commit e164211", ap: 0.771, masked: 0.767}
    glocal: {source: "the authors' package, in github.com/A11en0/Multi-View-Multi-Label-Model-Collections, commit 444b7a0", ap: 0.804, masked: 0.789}
    dm2l: {source: "github.com/John986/Multi-label-Learning-with-Missing-Labels, commit ebbcfc3", ap: 0.782, masked: 0.768, kernel: 0.811}
    cdmm: {source: "github.com/chengyshaq/CDMM, commit bbe9944", ap: 0.768}
    lvsl: {source: "github.com/zhaodwahu/LVSL, commit c14371c", ap: 0.744}

corel5k_six_views:
  # Test AP with half of the views and labels missing. Six views, so not comparable with four.
  source: >-
    Li et al., Theory-Driven Label-Specific Representation for Incomplete Multi-View Multi-Label
    Learning, Table 1
  ap: {imvwl: 0.281, dicnet: 0.381, sip: 0.414, tdlsr: 0.450}

clustering:
  # Half of the samples incomplete. The views differ between sources.
  scene15:
    completer: {acc: 0.395, nmi: 0.424, source: "github.com/XLearning-SCU/2022-TPAMI-DCP, Results_missing_rate.xlsx"}
    best: {acc: 0.466, nmi: 0.425, source: "GAVIM, AAAI 2026, Table 1"}
  handwritten:
    best: {acc: 0.952, source: "DIMVC-HIA, arXiv 2601.09051, Table 2"}
  mnist_usps:
    best: {acc: 0.965, source: "DIMVC-HIA, arXiv 2601.09051, Table 2"}
  landuse21:
    completer: {acc: 0.231, nmi: 0.270, source: "github.com/XLearning-SCU/2022-TPAMI-DCP, Results_missing_rate.xlsx"}

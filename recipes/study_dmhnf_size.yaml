# Size and time of the multi-label models on Corel5k: compare their parameters and seconds.
grid:
  extends:
    - dmhnf_corel5k.yaml
    - dmhnf_corel5k_paper.yaml
    - dicnet_corel5k.yaml
    - dicnet_corel5k_fast.yaml
    - imvwl_corel5k.yaml
    - sip_corel5k.yaml
    - naim3l_corel5k.yaml
    - glocal_corel5k.yaml
    - dm2l_corel5k.yaml
    - cdmm_corel5k.yaml
    - lvsl_corel5k.yaml
seeds: [0]

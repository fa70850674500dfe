# The data sets and models that gazelab knows. `gazelab fetch` lists them, and `gazelab fetch NAME` downloads one.
#
# Add your own recordings under `datasets`; gazelab.open_gaze("my_study") and `-p data my_study` then find them:
#
#   my_study:
#     path: recordings                      # relative to this file
#     pattern: "{subject}_{task}.asc"       # each {field} becomes a column of the index
#     screen: {pixels: [1920, 1080], size_mm: [528, 297], distance_mm: 650}
#
# A table of samples also takes columns, time_unit, unit and rate, as gazelab.read_gaze does.
version: 1

datasets:
  gazebase:
    title: GazeBase, 12,334 recordings of 322 people in seven tasks, left eye, 1000 Hz
    homepage: https://figshare.com/articles/dataset/GazeBase_Data_Repository/12912257
    licence: CC BY 4.0
    terms: Any use, with credit. Eye movements identify people, so treat them as biometric data.
    citation: >-
      Griffith, Lohr, Abdulin and Komogortsev (2021). GazeBase, a large-scale, multi-stimulus, longitudinal eye
      movement dataset. Scientific Data 8, 184.
    layout: gazebase  # Round_1/Subject_1001.zip holds S1/S1_Reading/S_1001_S1_TEX.csv and 13 more
    screen: {pixels: [1680, 1050], size_mm: [474, 297], distance_mm: 550}
    files:
      - name: GazeBase_v2_0.zip
        url: https://figshare.com/ndownloader/files/27039812
        bytes: 6710984652
        md5: cb7eb895fb48f8661decf038ab998c9a

  gazebasevr:
    title: GazeBaseVR, 407 people in five tasks in a headset, both eyes, 250 Hz
    homepage: https://doi.org/10.6084/m9.figshare.21308391
    licence: CC BY 4.0
    terms: Any use, with credit. Eye movements identify people, so treat them as biometric data.
    citation: >-
      Lohr, Aziz, Friedman and Komogortsev (2023). GazeBaseVR, a large-scale, longitudinal, binocular eye-tracking
      dataset collected in virtual reality. Scientific Data 10, 177.
    pattern: "S_{round:1}{subject}_S{session}_*_{task}.csv"
    files:
      - name: gazebasevr.zip
        url: https://figshare.com/ndownloader/files/38844024
        md5: 048c04b00fd64347375cc8d37b451a22
        unpack: true

  judo1000:
    title: JuDo1000, 150 people following a jumping dot in four sessions, both eyes, 1000 Hz
    homepage: https://osf.io/5zpvk/
    licence: see the homepage
    citation: >-
      Makowski, Jäger, Prasse and Scheffer (2020). Biometric identification and presentation-attack detection using
      micro- and macro-movements of the eyes. IEEE International Joint Conference on Biometrics.
    pattern: "{subject}_{session:1}.csv"
    time_unit: ms
    unit: px
    screen: {pixels: [1280, 1024], size_mm: [380, 302], distance_mm: 680}
    files:
      - name: JuDo1000.zip
        url: https://osf.io/download/4wy7s/
        md5: b8b9e5bb65b78d6f2bd260451cdd89f8
        unpack: true

  egotraj:
    title: EgoTraj, 75 walks through a city with head pose, gaze, video and annotations
    homepage: https://github.com/yehiahmad/EgoTraj
    licence: CC BY-NC 4.0
    terms: Non-commercial use only, with credit. The authors ask that nobody be identified.
    citation: Yehia et al. (2026). EgoTraj. European Conference on Computer Vision.
    layout: egotraj  # egotraj_dataset.h5, egotraj_annotations.json, and five zips that --videos unpacks into videos/
    hub: AhmadYehia/EgoTraj  # the authors publish no checksums

models:
  ekyt:
    title: Eye Know You Too, the four published identity encoders
    role: identity
    homepage: https://doi.org/10.18738/T8/61ZGZN
    licence: CC BY-NC-SA 4.0
    terms: Non-commercial use only, and what is trained with it must be shared alike. gazelab does not include it.
    citation: >-
      Lohr and Komogortsev (2022). Eye Know You Too, toward viable end-to-end eye movement biometrics for user
      authentication. IEEE Transactions on Information Forensics and Security 17.

  detr:
    title: DETR with ResNet-50, finds people and vehicles
    role: detection
    hub: facebook/detr-resnet-50
    licence: Apache-2.0
    citation: Carion et al. (2020). End-to-end object detection with transformers. ECCV.

  vitpose:
    title: ViTPose base, 17 joints for each person found
    role: pose
    hub: usyd-community/vitpose-base-simple
    licence: Apache-2.0
    citation: Xu et al. (2022). ViTPose, simple vision transformer baselines for human pose estimation. NeurIPS.

  oneformer:
    title: OneFormer with Swin-T, trained on ADE20K
    role: segmentation
    hub: shi-labs/oneformer_ade20k_swin_tiny
    licence: MIT
    citation: Jain et al. (2023). OneFormer, one transformer to rule universal image segmentation. CVPR.

  depth-anything:
    title: Depth Anything V2 Small, relative inverse depth
    role: depth
    hub: depth-anything/Depth-Anything-V2-Small-hf
    licence: Apache-2.0
    terms: The Base, Large and Giant sizes are CC BY-NC 4.0 instead.
    citation: Yang et al. (2024). Depth Anything V2. NeurIPS.

  qwen-vl:
    title: Qwen2.5-VL 7B, the annotator of the EgoTraj paper
    role: annotation
    hub: Qwen/Qwen2.5-VL-7B-Instruct
    licence: Apache-2.0
    terms: The 3B and 72B sizes have Qwen's own licences instead.
    citation: Bai et al. (2025). Qwen2.5-VL technical report. arXiv 2502.13923.

  smolvlm:
    title: SmolVLM 256M, an annotator small enough for a CPU
    role: annotation
    hub: HuggingFaceTB/SmolVLM-256M-Instruct
    licence: Apache-2.0
    citation: Marafioti et al. (2025). SmolVLM, redefining small and efficient multimodal models. arXiv 2504.05299.

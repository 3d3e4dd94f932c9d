core_sources += files(
  'checkpoint.cpp',
  'defaults.cpp',
  'epoch_log.cpp',
  'evaluation.cpp',
  'pretraining.cpp',
  'recipe.cpp',
  'resume.cpp',
  'run_folder.cpp',
  'schedule.cpp',
  'starting_weights.cpp',
  'tensorboard.cpp',
  'trainer.cpp',
)

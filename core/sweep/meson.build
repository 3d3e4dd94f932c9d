core_sources += files(
  'group_trainer.cpp',
  'data_pool.cpp',
  'ensemble.cpp',
  'groups.cpp',
  'kept_fits.cpp',
  'members.cpp',
  'portfolio.cpp',
  'remote.cpp',
  'sampler.cpp',
  'scoring.cpp',
  'search.cpp',
  'search_check.cpp',
  'search_file.cpp',
  'settings.cpp',
  'space.cpp',
  'study.cpp',
  'tpe.cpp',
  'trial_records.cpp',
  'trials_table.cpp',
)

configure_file(input: 'portfolio_text.h.in', output: 'portfolio_text.h', configuration: {
  'text': import('fs').read('../../configs/portfolio.yaml'),
})

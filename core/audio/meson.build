core_sources += files(
  'audio_source.cpp',
  'corpus.cpp',
  'enhancer.cpp',
  'frames.cpp',
  'mixing.cpp',
  'pfile.cpp',
  'pfile_store.cpp',
  'quality.cpp',
  'settings.cpp',
  'sound_kind.cpp',
  'spectra.cpp',
)

sndfile = dependency('sndfile', version: '>=1.1.0', required: get_option('audio'))
soxr = dependency('soxr', required: get_option('audio'))
kissfft = dependency('kissfft-float', required: get_option('audio'))
if sndfile.found() and soxr.found() and kissfft.found()
  core_sources += files('libraries.cpp', 'sound_files.cpp')
  core_dependencies += [sndfile, soxr, kissfft]
else
  message('This build cannot work with sound, which needs libsndfile, libsoxr and KISS FFT.')
  core_sources += files('without_libraries.cpp')
endif

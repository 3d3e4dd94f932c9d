suites += {'sweep': files('sampler_test.cpp')}

executable('next_points', 'next_points.cpp', dependencies: core, build_by_default: false)

suites += {'plugins': files('../engine/fixture.cpp', 'agreement_test.cpp', 'layers_test.cpp')}

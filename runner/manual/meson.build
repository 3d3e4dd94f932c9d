write_manual = executable('write_manual', 'write_manual.cpp', dependencies: commands)

manuals = []
foreach kind, file : {'man': ['lamina.1', 'share/man/man1'], 'bash': ['lamina', 'share/bash-completion/completions']}
  manuals += custom_target(
    input: kind + '.in',
    output: file[0],
    command: [write_manual, kind, '@INPUT@'],
    capture: true,
    install: true,
    install_dir: install_root / file[1],
  )
  install_symlink(file[0].replace('lamina', 'runner'), pointing_to: file[0], install_dir: install_root / file[1])
endforeach

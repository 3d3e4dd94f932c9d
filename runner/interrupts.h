#pragma once

namespace lamina {

/// From now on the signals that ask for a stop end the process at once, with 128 plus their number, unless they are
/// deferred. A write to a closed pipe only fails.
void handle_signals();

/// Ends the process as this signal would if it were not handled.
void end_by(int signal);

/// While there is work that only a checkpoint can save, these signals are just noted.
void defer_interrupts();

/// The exit code for a signal that was noted, or 0.
int pending_interrupt();

/// Ends the deferral, and the process too where a signal was noted.
void allow_interrupts();

/// From now on no signal ends the process by itself, since other ranks have to be told. Poll `due_interrupt`.
void leave_interrupts_to_caller();

/// The exit code for a signal that was noted and is not deferred, or 0.
int due_interrupt();

/// Notes a signal that another rank had.
void note_interrupt(int code);

}  // namespace lamina

#include "mpi_job.h"

#include <fmt/core.h>
#include <unistd.h>

#include <charconv>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <thread>

#include "console.h"
#include "interrupts.h"
#include "ranks/launch.h"
#include "ranks/wire.h"

namespace lamina {
namespace {

// Time is counted in ticks, so that a job that was suspended as a whole does not take that for silence.
constexpr int ticks_per_second = 50;
constexpr auto tick_time = std::chrono::milliseconds(1000 / ticks_per_second);
constexpr int ticks_per_beat = 10;
/// Most errors arise on all ranks. Rank 0 gets this long to meet one itself, and so to tell it without a rank's name.
constexpr int grace_ticks = ticks_per_second;
constexpr int default_timeout_seconds = 60;

struct Note {
  enum class Kind : std::uint8_t {
    /// It is alive. `code` is that of a signal that it has had, or 0.
    beat,
    /// To rank 0, that a rank has failed. From rank 0, that the job is over.
    end,
    /// A rank's last note, in answer to the end.
    goodbye,
  };
  Kind kind = Kind::beat;
  int code = 0;
  std::string error = {};
};

void transfer(Wire& wire, Note& note) { wire(note.kind, note.code, note.error); }

int timeout_seconds() {
  const char* setting = std::getenv("LAMINA_RANK_TIMEOUT");
  if (setting == nullptr) return default_timeout_seconds;
  const std::string_view text = setting;
  int seconds = 0;
  if (std::from_chars(text.begin(), text.end(), seconds).ptr == text.end() && seconds > 0) return seconds;
  throw InputError(fmt::format("LAMINA_RANK_TIMEOUT is '{}', but must be a whole number of seconds above 0.", text));
}

/// Runs beside the work, which may be stuck in a sum with a rank that is gone. A job that did not succeed ends here,
/// without leaving MPI, since that too would wait for every rank.
class Watch {
 public:
  Watch(Ranks& ranks, int timeout_seconds)
      : ranks_(ranks),
        timeout_seconds_(timeout_seconds),
        silent_ticks_(ranks.count),
        thread_([this] { ranks_.leads() ? lead() : follow(); }) {}

  /// Returns only if the whole job has succeeded.
  void finish(int code, const std::string& error) {
    promised_end_.set_value({Note::Kind::end, code, error});
    thread_.join();
  }

 private:
  void send(int to, const Note& note) { ranks_.send(Ranks::Channel::watch, to, packed(note)); }

  template <class Take> void take_notes(const Take& take) {
    while (const std::optional<Ranks::Message> message = ranks_.receive(Ranks::Channel::watch)) {
      silent_ticks_[message->from] = 0;
      take(message->from, unpacked<Note>(message->bytes));
    }
  }

  /// Waits a tick, and returns how this rank's own work ended if it did so meanwhile.
  std::optional<Note> tick() {
    ++ticks_;
    if (!own_end_.valid()) std::this_thread::sleep_for(tick_time);
    if (!own_end_.valid() || own_end_.wait_for(tick_time) != std::future_status::ready) return std::nullopt;
    return own_end_.get();
  }

  /// Counts another tick of a rank's silence, and returns the error once that has lasted too long.
  std::optional<Note> miss(int rank) {
    if (++silent_ticks_[rank] / ticks_per_second < timeout_seconds_) return std::nullopt;
    return Note{Note::Kind::end, exit_failed,
                fmt::format("Nothing has come from {} for {} s, so the job ends. --resume goes on from its last "
                            "checkpoint.",
                            ranks_.name(rank), timeout_seconds_)};
  }

  void lead() {
    const Note end = await_end();
    console().end(end.error);
    for (int rank = 1; rank < ranks_.count; ++rank) send(rank, {Note::Kind::end, end.code});
    const std::int64_t last_tick = ticks_ + std::int64_t{ticks_per_second} * (end.code == 0 ? timeout_seconds_ : 1);
    int present = ranks_.count - 1;
    while (present > 0 && ticks_ < last_tick) {
      tick();
      take_notes([&](int, const Note& note) { present -= note.kind == Note::Kind::goodbye ? 1 : 0; });
    }
    if (end.code != 0) _exit(end.code);
    if (present == 0) return;
    console().end("The work is done, but a rank was lost at the very end.");
    _exit(exit_failed);
  }

  Note await_end() {
    std::optional<Note> failure;
    for (int grace = grace_ticks; grace > 0; grace -= failure ? 1 : 0) {
      const std::optional<Note> own = tick();
      take_notes([&](int from, const Note& note) {
        if (note.kind == Note::Kind::beat && note.code != 0) note_interrupt(note.code);
        if (note.kind == Note::Kind::end && !failure)
          failure = {note.kind, note.code, ranks_.said_by(from, note.error)};
      });
      if (own) return own->code == 0 ? failure.value_or(*own) : *own;
      if (const int code = due_interrupt()) return {Note::Kind::end, code};
      for (int rank = 1; rank < ranks_.count; ++rank) {
        if (ticks_ % ticks_per_beat == 0) send(rank, {});
        if (const std::optional<Note> lost = miss(rank)) return *lost;
      }
    }
    return failure.value();
  }

  void follow() {
    for (std::optional<int> code; !code;) {
      if (const std::optional<Note> own = tick(); own && own->code != 0) send(0, *own);
      if (ticks_ % ticks_per_beat == 0 || pending_interrupt() != 0) send(0, {Note::Kind::beat, pending_interrupt()});
      take_notes([&](int, const Note& note) {
        if (note.kind == Note::Kind::end) code = note.code;
      });
      if (const std::optional<Note> lost = miss(0)) {
        if (ranks_.rank == 1) console().end(lost->error);
        _exit(lost->code);
      }
      if (code) send(0, {Note::Kind::goodbye});
      if (code.value_or(0) != 0) _exit(*code);
    }
  }

  Ranks& ranks_;
  int timeout_seconds_;
  std::int64_t ticks_ = 0;
  std::vector<std::int64_t> silent_ticks_;
  std::promise<Note> promised_end_;
  std::future<Note> own_end_ = promised_end_.get_future();
  std::thread thread_;
};

Ranks* ranks = nullptr;
Watch* watch = nullptr;

}  // namespace

void join_job() {
  const int timeout = timeout_seconds();
  ranks = join_ranks();
  if (ranks == nullptr) return;
  if (!ranks->leads()) console().mute();
  leave_interrupts_to_caller();
  watch = new Watch(*ranks, timeout);
}

RankGroup job_ranks() { return {ranks}; }

int finish(int code, const std::string& error) {
  if (watch == nullptr) {
    console().end(error);
    return code;
  }
  std::fflush(stdout);
  watch->finish(code, error);
  ranks->leave();
  // NCCL's threads still run, so the libraries are not taken down under them.
  _exit(0);
}

}  // namespace lamina

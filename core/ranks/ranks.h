#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace lamina {

/// The processes of one job, as one of them sees them. Rank 0 leads.
class Ranks {
 public:
  /// Messages arrive in order within a channel, and the channels are independent.
  enum class Channel { watch, sweep };

  struct Message {
    int from = 0;
    std::string bytes;
  };

  virtual ~Ranks() = default;

  // Every rank makes these calls, in the same order and from one thread at a time.

  /// Replaces the values by their sums over the ranks.
  virtual void sum(std::span<float> values) = 0;
  virtual void sum(std::span<double> values) = 0;
  /// Replaces the bytes by rank 0's, whatever their number.
  virtual void broadcast(std::string& bytes) = 0;
  /// Returns the text of every rank, by rank. It is meant for short texts.
  virtual std::vector<std::string> gather(const std::string& text) = 0;
  /// The last call, from the thread that joined.
  virtual void leave() = 0;

  // A channel belongs to one thread, which may use it beside the calls above.

  /// Only a long message waits for its receiver.
  virtual void send(Channel channel, int to, std::string bytes) = 0;
  /// Never waits for a message to begin.
  virtual std::optional<Message> receive(Channel channel) = 0;

  bool leads() const { return rank == 0; }

  /// "rank 2 (node7)".
  std::string name(int of) const { return "rank " + std::to_string(of) + " (" + hosts[of] + ")"; }
  std::string said_by(int of, const std::string& error) const { return "On " + name(of) + ": " + error; }

  /// Rank 0's number, such as a time that all must act on alike.
  double agree(double number) {
    if (!leads()) number = 0;
    sum(std::span(&number, 1));
    return number;
  }

  int rank = 0;
  int count = 1;
  /// This rank's number among the ranks on the same machine.
  int local_rank = 0;
  std::vector<std::string> hosts;
};

}  // namespace lamina

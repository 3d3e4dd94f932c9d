// The only file that sees MPI. It is a module of its own, so that a plain run neither needs nor loads that library.
// An error inside MPI ends the job, which is its default.

#include <mpi.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <list>
#include <numeric>
#include <stdexcept>
#include <thread>

#include "ranks/ranks.h"

namespace lamina {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t short_bytes = 4096;
/// MPI counts in an int.
constexpr std::size_t piece_size = 1 << 27;

/// MPI's own wait would spin on a core that another rank may need.
void await(MPI_Request& request) {
  const auto start = std::chrono::steady_clock::now();
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), done == 0;) {
    const std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - start;
    if (waited > 200us) std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(waited / 16, 1ms));
  }
}

/// Call this before a blocking collective. Those move large arrays faster than the non-blocking ones, but would spin on
/// a core until the last rank arrives.
void wait_for_all_ranks() {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibarrier(MPI_COMM_WORLD, &request);
  await(request);
}

int piece_at(std::size_t first, std::size_t size) { return static_cast<int>(std::min(piece_size, size - first)); }

template <class S> void sum_as(std::span<S> values, MPI_Datatype type) {
  if (values.size_bytes() <= short_bytes) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallreduce(MPI_IN_PLACE, values.data(), piece_at(0, values.size()), type, MPI_SUM, MPI_COMM_WORLD, &request);
    return await(request);
  }
  wait_for_all_ranks();
  for (std::size_t first = 0; first < values.size(); first += piece_size)
    MPI_Allreduce(MPI_IN_PLACE, &values[first], piece_at(first, values.size()), type, MPI_SUM, MPI_COMM_WORLD);
}

class MpiRanks : public Ranks {
 public:
  MpiRanks() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided);
    if (provided < MPI_THREAD_MULTIPLE)
      throw std::runtime_error("This MPI library was built without MPI_THREAD_MULTIPLE, which Lamina needs.");
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &count);
  }

  void sum(std::span<float> values) override { sum_as(values, MPI_FLOAT); }
  void sum(std::span<double> values) override { sum_as(values, MPI_DOUBLE); }

  void broadcast(std::string& bytes) override {
    bytes.resize(static_cast<std::size_t>(agree(static_cast<double>(bytes.size()))));
    for (std::size_t first = 0; first < bytes.size(); first += piece_size)
      MPI_Bcast(&bytes[first], piece_at(first, bytes.size()), MPI_BYTE, 0, MPI_COMM_WORLD);
  }

  std::vector<std::string> gather(const std::string& text) override {
    wait_for_all_ranks();
    const int size = static_cast<int>(text.size());
    std::vector<int> sizes(count);
    MPI_Allgather(&size, 1, MPI_INT, sizes.data(), 1, MPI_INT, MPI_COMM_WORLD);
    std::vector<int> starts(count + 1);
    std::partial_sum(sizes.begin(), sizes.end(), starts.begin() + 1);
    std::string all(starts.back(), '\0');
    MPI_Allgatherv(text.data(), size, MPI_BYTE, all.data(), sizes.data(), starts.data(), MPI_BYTE, MPI_COMM_WORLD);
    std::vector<std::string> texts(count);
    for (int i = 0; i < count; ++i) texts[i] = all.substr(starts[i], sizes[i]);
    return texts;
  }

  void leave() override {
    for (std::list<Sending>& channel : sending_) {
      for (Sending& message : channel) await(message.request);
    }
    MPI_Finalize();
  }

  /// A long message is sent in pieces. The last one is shorter than `piece_size`, and may be empty.
  void send(Channel channel, int to, std::string bytes) override {
    const int tag = static_cast<int>(channel);
    if (bytes.size() > short_bytes) {
      for (std::size_t first = 0; first <= bytes.size(); first += piece_size)
        MPI_Send(&bytes[first], piece_at(first, bytes.size()), MPI_BYTE, to, tag, MPI_COMM_WORLD);
      return;
    }
    sending_[tag].remove_if(is_sent);
    Sending& message = sending_[tag].emplace_back(Sending{std::move(bytes)});
    MPI_Isend(message.bytes.data(), piece_at(0, message.bytes.size()), MPI_BYTE, to, tag, MPI_COMM_WORLD,
              &message.request);
  }

  std::optional<Message> receive(Channel channel) override {
    const int tag = static_cast<int>(channel);
    MPI_Status status;
    int has_begun = 0;
    // Open MPI looks for a message before it takes in new ones, so only the second look is up to date.
    for (int look = 0; look < 2 && has_begun == 0; ++look)
      MPI_Iprobe(MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, &has_begun, &status);
    if (has_begun == 0) return std::nullopt;
    Message message{status.MPI_SOURCE, ""};
    for (int size = piece_size; size == piece_size;) {
      MPI_Probe(message.from, tag, MPI_COMM_WORLD, &status);
      MPI_Get_count(&status, MPI_BYTE, &size);
      const std::size_t first = message.bytes.size();
      message.bytes.resize(first + size);
      MPI_Recv(&message.bytes[first], size, MPI_BYTE, message.from, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    return message;
  }

 private:
  struct Sending {
    std::string bytes;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  static bool is_sent(Sending& message) {
    int done = 0;
    MPI_Test(&message.request, &done, MPI_STATUS_IGNORE);
    return done != 0;
  }

  /// The short messages that may still be in flight, for each channel.
  std::array<std::list<Sending>, 2> sending_;
};

}  // namespace
}  // namespace lamina

extern "C" __attribute__((visibility("default"))) lamina::Ranks* lamina_join_mpi() { return new lamina::MpiRanks; }

// The layer of scale_shift.cpp, with hand-written CUDA kernels and a separate loop for the CPU.
#include <lamina/general.h>

using lamina::View;

inline constexpr int threads = 128;

#if LAMINA_HOST
struct ScaleShiftKernels {
  LAMINA_OPTION(init, 1.0, "The starting scale", .start_only = true);
  LAMINA_TRAITS(lamina::backward_needs_input);

  int width = 0;
  int scale = 0;
  int shift = 0;

  void setup(lamina::Setup& setup) {
    width = setup.input_width();
    scale = setup.parameter("scale", {width}, lamina::Start::constant(init));
    shift = setup.parameter("shift", {width}, lamina::Start::constant(0));
  }

  template <class S> void forward(const lamina::Pass<S>& pass) const {
    const View<const S> x = pass.input();
    const View<S> a = pass.tensor(scale), b = pass.tensor(shift), y = pass.output();
    if (pass.on_gpu()) {
      const lamina::Dim grid{unsigned(pass.rows()), unsigned(pass.trials())};
      return pass.launch("forward_kernel<" + pass.scalar_name() + ">", grid, {threads}, x, a, b, y, width);
    }
    for (int trial = 0; trial < pass.trials(); ++trial) {
      for (int row = 0; row < pass.rows(); ++row) {
        for (int i = 0; i < width; ++i) y(trial, row, i) = a(trial, 0, i) * x(trial, row, i) + b(trial, 0, i);
      }
    }
  }

  template <class S> void backward(const lamina::Pass<S>& pass) const {
    const View<const S> x = pass.input(), dy = pass.output_gradient();
    const View<S> a = pass.tensor(scale), da = pass.gradient(scale), db = pass.gradient(shift);
    const View<S> dx = pass.input_gradient();  // Empty where no earlier layer trains.
    if (pass.on_gpu()) {
      const lamina::Dim grid{unsigned(width), unsigned(pass.trials())};
      return pass.launch("backward_kernel<" + pass.scalar_name() + ">", grid, {threads}, x, a, dy, dx, da, db,
                         pass.rows());
    }
    for (int trial = 0; trial < pass.trials(); ++trial) {
      for (int i = 0; i < width; ++i) da(trial, 0, i) = db(trial, 0, i) = 0;
      for (int row = 0; row < pass.rows(); ++row) {
        for (int i = 0; i < width; ++i) {
          da(trial, 0, i) += dy(trial, row, i) * x(trial, row, i);
          db(trial, 0, i) += dy(trial, row, i);
          if (dx) dx(trial, row, i) = dy(trial, row, i) * a(trial, 0, i);
        }
      }
    }
  }

  lamina::Traced trace(lamina::Traced x, const std::vector<lamina::Traced>& tensors) const {
    return tensors[scale] * x + tensors[shift];
  }
};
LAMINA_GENERAL(ScaleShiftKernels, "A trained scale and shift for each column, with its own CUDA kernels");

#else

/// A block for each row of each trial.
template <class S> __global__ void forward_kernel(View<const S> x, View<S> a, View<S> b, View<S> y, int width) {
  const int row = blockIdx.x, trial = blockIdx.y;
  for (int i = threadIdx.x; i < width; i += threads)
    y(trial, row, i) = a(trial, 0, i) * x(trial, row, i) + b(trial, 0, i);
}

/// A block for each column of each trial. The sums go through a fixed tree, so that every run gives the same bits.
template <class S>
__global__ void backward_kernel(View<const S> x, View<S> a, View<const S> dy, View<S> dx, View<S> da, View<S> db,
                                int rows) {
  __shared__ S da_parts[threads], db_parts[threads];
  const int i = blockIdx.x, trial = blockIdx.y, me = threadIdx.x;
  da_parts[me] = db_parts[me] = 0;
  for (int row = me; row < rows; row += threads) {
    da_parts[me] += dy(trial, row, i) * x(trial, row, i);
    db_parts[me] += dy(trial, row, i);
    if (dx) dx(trial, row, i) = dy(trial, row, i) * a(trial, 0, i);
  }
  for (int half = threads / 2; half > 0; half /= 2) {
    __syncthreads();
    if (me < half) {
      da_parts[me] += da_parts[me + half];
      db_parts[me] += db_parts[me + half];
    }
  }
  if (me == 0) {
    da(trial, 0, i) = da_parts[0];
    db(trial, 0, i) = db_parts[0];
  }
}

#endif

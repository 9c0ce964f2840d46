#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

namespace anydnn::examples {

// Labelled grey images, as Fashion-MNIST and MNIST have them.
class Dataset {
 public:
  static constexpr int64_t side = 28, classes = 10;

  // Reads PART-images-idx3-ubyte and PART-labels-idx1-ubyte, each with or without ".gz".
  // Throws an Error that names the file unless there are at least `fewest` images, each with its label.
  Dataset(const std::filesystem::path& folder, std::string_view part, int64_t fewest = 1);

  int64_t size() const { return std::ssize(labels_); }
  int label(int64_t sample) const { return labels_[static_cast<size_t>(sample)]; }

  // A batch of `rows`: these samples, then zeros. Pixels are scaled to about mean 0 and deviation 1.
  std::vector<float> images(std::span<const int64_t> samples, int64_t rows) const;
  // For each sample, a row of zeros with a one in its class.
  std::vector<float> one_hot_labels(std::span<const int64_t> samples) const;

 private:
  std::vector<uint8_t> pixels_, labels_;
};

}  // namespace anydnn::examples

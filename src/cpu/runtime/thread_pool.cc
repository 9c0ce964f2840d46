// One pool of workers for the whole process.
//
// A caller posts its job and starts on it at once. Tasks are claimed, so a job never waits for a worker that
// has not begun: when the cores are busy with other things, the caller simply does it all. Each thread starts
// on its own share of the tasks, the same in every job, and so tends to find its data in its own cache.
// Whoever has nothing to do spins briefly, in case the next layer follows, and then sleeps.
//
// The system sometimes wakes a worker on the caller's own core, and leaves it there for milliseconds while
// another core idles. The pool moves such a worker on, without binding it.

#include "cpu/runtime/thread_pool.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "core/errors.h"
#include "core/os.h"
#include "core/process_lock.h"
#include "core/stopwatch.h"
#include "core/text.h"
#include "cpu/runtime/tasks.h"

namespace anydnn::cpu {
namespace {

constexpr double longest_spin_seconds = 50e-6;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  asm volatile("yield");
#endif
}

// False if the time ran out first.
bool spin_until(const auto& ready) {
  if (ready()) return true;
  for (const Stopwatch spinning; spinning.seconds() < longest_spin_seconds; relax()) {
    if (ready()) return true;
  }
  return false;
}

// The pool's critical sections take nanoseconds, far less than the sleep that a plain lock() risks.
std::unique_lock<std::mutex> lock_eagerly(std::mutex& mutex) {
  if (!spin_until([&] { return mutex.try_lock(); })) mutex.lock();
  return {mutex, std::adopt_lock};
}

struct Job {
  Job(TaskRef job_task, int64_t count, int threads)
      : task(job_task), vacancies(threads - 1), share_count(std::min(threads, max_shares)) {
    for (int i = 0; i < share_count; ++i) {
      const Range tasks = Range{0, count}.part(i, share_count);
      share(i).next.store(tasks.begin, std::memory_order_relaxed);
      share(i).end = tasks.end;
    }
  }

  // The thread's own share first, and then what is left of the others.
  void work(int thread) {
    for (int i = 0; i < share_count; ++i) {
      Share& tasks = share((thread + i) % share_count);
      for (int64_t index = 0; (index = tasks.next.fetch_add(1, std::memory_order_relaxed)) < tasks.end;)
        task(index);
    }
    all_claimed.store(true, std::memory_order_relaxed);
  }

  static constexpr int max_shares = 32;
  struct alignas(cache_line_bytes) Share {
    std::atomic<int64_t> next;
    int64_t end;
  };
  Share& share(int index) { return shares[static_cast<size_t>(index)]; }

  TaskRef task;
  int vacancies;  // how many more workers may join
  int share_count;
  int core = os::current_core();  // the caller's
  Job* next = nullptr;
  std::atomic<int> workers = 0;
  std::atomic<bool> all_claimed = false;
  std::array<Share, max_shares> shares;
};

class Pool {
 public:
  void run(Job& job) {
    const int vacancies = job.vacancies;
    post(job);
    const Stopwatch working;
    job.work(0);
    withdraw(job);
    if (job.vacancies == vacancies && working.seconds() > longest_spin_seconds)
      move_absent_workers(job.core, vacancies);
    const auto all_left = [&] { return job.workers.load() == 0; };
    if (!spin_until(all_left)) {
      std::unique_lock lock(mutex_);
      worker_left_.wait(lock, all_left);
    }
  }

 private:
  void post(Job& job) {
    auto lock = lock_eagerly(mutex_);
    hire(job.vacancies);
    job.next = jobs_;
    jobs_ = &job;
    const int to_wake = std::min(sleepers_, job.vacancies - (workers_ - busy_ - sleepers_));
    ++postings_;
    lock.unlock();
    for (int i = 0; i < to_wake; ++i) job_posted_.notify_one();
  }

  void withdraw(const Job& job) {
    const auto lock = lock_eagerly(mutex_);
    Job** link = &jobs_;
    while (*link != &job) link = &(*link)->next;
    *link = job.next;
  }

  // Seldom, since they may be absent only because all cores are busy.
  void move_absent_workers(int core, int count) {
    constexpr double seconds_between_moves = 500e-6;
    std::array<std::thread::native_handle_type, 4> absent{};
    auto lock = lock_eagerly(mutex_);
    if (busy_ > 0 || since_move_.seconds() < seconds_between_moves) return;
    since_move_ = {};
    const size_t moved = std::min({absent.size(), handles_.size(), static_cast<size_t>(count)});
    std::copy_n(handles_.begin(), moved, absent.begin());
    lock.unlock();
    for (size_t i = 0; i < moved; ++i) os::move_off_core(absent[i], core);
  }

  void hire(int wanted) {
    try {
      handles_.reserve(static_cast<size_t>(wanted));
      for (; workers_ < wanted; ++workers_) {
        std::thread worker([this, thread = workers_ + 1] { serve(thread); });
        handles_.push_back(worker.native_handle());
        worker.detach();
      }
    } catch (const std::system_error&) {
      // Out of threads: those that exist do the work.
    }
  }

  Job* open_job() const {
    Job* job = jobs_;
    while (job != nullptr && (job->vacancies == 0 || job->all_claimed)) job = job->next;
    return job;
  }

  [[noreturn]] void serve(int thread) {
    for (auto lock = lock_eagerly(mutex_);;) {
      if (Job* job = open_job()) {
        --job->vacancies;
        ++job->workers;
        ++busy_;
        const auto self = handles_[static_cast<size_t>(thread - 1)];
        lock.unlock();
        if (os::current_core() == job->core) os::move_off_core(self, job->core);
        job->work(thread);
        lock = lock_eagerly(mutex_);
        --busy_;
        if (--job->workers == 0) worker_left_.notify_all();  // the job may be gone from here on
        continue;
      }
      const auto posted = [&, seen = postings_.load()] { return postings_.load() != seen; };
      lock.unlock();
      spin_until(posted);
      lock = lock_eagerly(mutex_);
      ++sleepers_;
      job_posted_.wait(lock, posted);
      --sleepers_;
    }
  }

  std::mutex mutex_;
  std::condition_variable job_posted_, worker_left_;
  Job* jobs_ = nullptr;
  std::vector<std::thread::native_handle_type> handles_;  // of the workers, which never end
  Stopwatch since_move_;
  int workers_ = 0, busy_ = 0, sleepers_ = 0;
  alignas(cache_line_bytes) std::atomic<uint64_t> postings_ = 0;
};

// A child of fork has none of the workers, so it abandons the pool and starts another.
// Nor is a pool ever destroyed: its workers sleep until the process ends.
constinit std::atomic<Pool*> current_pool = nullptr;
[[maybe_unused]] const bool registered =
    (os::on_fork(nullptr, nullptr, [] { current_pool = nullptr; }), true);

Pool& pool() {
  if (Pool* existing = current_pool) return *existing;
  const auto lock = lock_process();
  if (current_pool == nullptr) current_pool = new Pool;
  return *current_pool;
}

class PoolExecutor final : public Executor {
 public:
  explicit PoolExecutor(int threads) : threads_(threads) {}

  int threads() const override { return threads_; }

  void parallel_for(int64_t count, TaskRef task) override {
    if (threads_ == 1 || count <= 1) {
      for (int64_t index = 0; index < count; ++index) task(index);
      return;
    }
    Job job(task, count, static_cast<int>(std::min<int64_t>(threads_, count)));
    pool().run(job);
  }

 private:
  int threads_;
};

std::optional<int64_t> parse_count(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return {};
  return parse_integer(text.substr(first, text.find_last_not_of(" \t\r\n") + 1 - first));
}

int default_threads() {
  if (const std::string own = os::environment("ANYDNN_NUM_THREADS"); !own.empty()) {
    const int64_t threads = parse_count(own).value_or(0);
    if (threads < 1 || threads > max_threads) {
      reject("context: ANYDNN_NUM_THREADS is '{}', but must be from 1 to {}.", printable(own), max_threads);
    }
    return static_cast<int>(threads);
  }
  // OpenMP lists a count per level of nesting. Its variable may be meant for others, so a bad one is ignored.
  const std::string openmp = os::environment("OMP_NUM_THREADS");
  const int64_t threads = parse_count(std::string_view(openmp).substr(0, openmp.find(','))).value_or(0);
  return static_cast<int>(std::min<int64_t>(threads >= 1 ? threads : os::usable_cores(), max_threads));
}

}  // namespace

std::shared_ptr<Executor> pool_executor(int threads) {
  if (threads < 0 || threads > max_threads) {
    reject("context: threads is {}, but must be from 1 to {}, or 0 for the default.", threads, max_threads);
  }
  return std::make_shared<PoolExecutor>(threads > 0 ? threads : default_threads());
}

}  // namespace anydnn::cpu

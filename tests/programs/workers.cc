/* Three threads of ordinary C++: virtual calls, containers, lambdas and exceptions. */
#include "spin.h"

#include <algorithm>
#include <map>
#include <pthread.h>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace jobs
{

struct Job {
    virtual ~Job() = default;
    virtual void step() = 0;
};

struct Sorter : Job {
    void step() override
    {
        std::vector<std::string> words(2000);
        for (size_t i = 0; i < words.size(); i++)
            words[i] = std::to_string(i * 7919 % 1000);
        std::sort(words.begin(), words.end());
    }
};

struct Indexer : Job {
    void step() override
    {
        std::map<std::string, std::vector<int>> index;
        for (int i = 0; i < 2000; i++)
            index[std::to_string(i % 300)].push_back(i);
    }
};

struct Thrower : Job {
    KEEP static void fail()
    {
        throw std::runtime_error("failed");
    }

    void step() override
    {
        try {
            fail();
        } catch (const std::runtime_error &) {
            BURN(1);
        }
    }
};

KEEP void run(Job &job, const char *name)
{
    pthread_setname_np(pthread_self(), name);
    while (thread_time_us() < 120000)
        job.step();
}

} // namespace jobs

int main()
{
    jobs::Sorter sorter;
    jobs::Indexer indexer;
    jobs::Thrower thrower;
    std::thread sorting([&] { jobs::run(sorter, "sorter"); });
    std::thread indexing([&] { jobs::run(indexer, "indexer"); });
    jobs::run(thrower, "thrower");
    sorting.join();
    indexing.join();
}

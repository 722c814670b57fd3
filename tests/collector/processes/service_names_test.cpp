// Which name a process gets, and that nothing else of its start-up comes with it.
#include "processes/start_up.h"
#include "processes/systemd_unit.h"
#include "session/built_in.h"
#include "support.h"

namespace hookline {
namespace {

using StartUpWords = std::vector<std::string>;

std::string service_of(const std::string& runtime, const StartUpWords& words,
                       const StartUpWords& environment = {}, const std::string& unit = "") {
  const StartUp start_up{words.at(0), words, environment};
  const ServiceNames names{service_in_environment(start_up),
                           unit,
                           {{runtime, find_runtime(runtime)->name_service(start_up)}}};
  return names.best_for(runtime).value_or("none");
}

TEST(ServiceNames, OpenTelemetryComesFirstAndThenTheServerAndTheUnit) {
  const StartUpWords tomcat{"java", "-Dcatalina.base=/srv/shop/", "Bootstrap"};
  EXPECT_EQ(service_of("hotspot", tomcat, {"OTEL_SERVICE_NAME=cart"}, "tomcat10"), "cart");
  EXPECT_EQ(service_of("hotspot", tomcat, {"OTEL_SERVICE_NAME="}, "tomcat10"), "shop");
  EXPECT_EQ(service_of("hotspot", {"java", "Main"}, {}, "tomcat10"), "tomcat10");
  EXPECT_EQ(service_of("hotspot", {"java", "Main"}), "none");
  EXPECT_EQ(service_of("php", {"php-fpm: pool www"}, {}, "php8.2-fpm"), "www");
  EXPECT_EQ(service_of("php", {"php-fpm: master process (/etc/fpm.conf)"}, {}, "php8.2-fpm"),
            "php8.2-fpm");
}

TEST(ServiceNames, ANameThatManyShareGivesWayToTheUnit) {
  EXPECT_EQ(service_of("cpython", {"gunicorn: worker [app:app]"}, {}, "shop"), "shop");
  EXPECT_EQ(service_of("cpython", {"gunicorn: worker [app:app]"}), "app:app");
  EXPECT_EQ(service_of("cpython", {"gunicorn: worker [cart]"}, {}, "shop"), "cart");
  EXPECT_EQ(service_of("ruby", {"puma: cluster worker 0: 7 [current]"}, {}, "shop"), "shop");
  EXPECT_EQ(service_of("ruby", {"puma: cluster worker 0: 7 [20240101120000]"}), "none");
  EXPECT_EQ(service_of("ruby", {"puma 6.4.2 (tcp://[::]:80) [cart]"}, {}, "shop"), "cart");
}

TEST(ServiceNames, AJvmsSettingsRankAsItsAgentAndSpringRankThem) {
  const auto java = [](StartUpWords options, const StartUpWords& environment = {}) {
    options.insert(options.begin(), "java");
    return service_of("hotspot", options, environment);
  };
  EXPECT_EQ(java({"-Dotel.service.name=a", "-Dotel.service.name=b"}, {"OTEL_SERVICE_NAME=c"}), "b");
  EXPECT_EQ(java({"-Dotel.resource.attributes=service.name=a"}, {"OTEL_SERVICE_NAME=c"}), "c");
  EXPECT_EQ(java({"-Dotel.resource.attributes=service.name=a"},
                 {"OTEL_RESOURCE_ATTRIBUTES=service.name=b"}),
            "a");
  EXPECT_EQ(java({}, {"JAVA_TOOL_OPTIONS=-Da=b  -Dotel.service.name='my shop' -Dc=d"}), "my shop");
  EXPECT_EQ(java({"-Dspring.application.name=a", "-jar", "x.jar", "--spring.application.name=b"}),
            "b");
  EXPECT_EQ(java({"-Dcatalina.base=/srv/a"}, {"SPRING_APPLICATION_NAME=b"}), "b");
  EXPECT_EQ(java({"-Dcatalina.base=/srv/shop/tomcat"}), "shop/tomcat");
  EXPECT_EQ(java({"-Dcatalina.base=/usr/local/tomcat"}), "tomcat");
  EXPECT_EQ(java({"-Dcatalina.base=."}), "none");
}

TEST(ServiceNames, NothingElseOfACommandLineOrAnEnvironmentIsTaken) {
  const auto gunicorn = [](StartUpWords arguments) {
    arguments.insert(arguments.begin(), {"python3", "/usr/bin/gunicorn"});
    return service_of("cpython", arguments);
  };
  EXPECT_EQ(gunicorn({"--new-option", "secret", "-Db", "user:secret", "-w4", "--reload", "a:b"}),
            "a:b");
  EXPECT_EQ(gunicorn({"--env=A=secret", "a:make('secret')"}), "a:make");
  EXPECT_EQ(gunicorn({"-e", "secret", "-ncart", "a:b"}), "cart");
  for (const char* flag : {"--strip-header-spaces", "--new-flag", "--prel", "-DR", "-Z"})
    EXPECT_EQ(gunicorn({flag, "--user", "secret", "a:b"}), "a:b") << flag;
  EXPECT_EQ(gunicorn({"--new-flag", "a:b", "-u", "secret"}), "none");
  EXPECT_EQ(gunicorn({"-DR", "a:b", "-Dusecret"}), "a:b");
  EXPECT_EQ(gunicorn({"--access-logfile", "-", "-t", "-1", "--", "a:b"}), "a:b");
  EXPECT_EQ(gunicorn({"-Rn", "cart", "a:b"}), "cart");
  EXPECT_EQ(service_of("cpython", {"python3", "-X", "dev", "-Bmgunicorn", "a:b"}), "a:b");
  for (const char* option : {"-mtool", "-cpass", "-W"})
    EXPECT_EQ(service_of("cpython", {"python3", option, "gunicorn", "secret"}), "none") << option;
  EXPECT_EQ(gunicorn({"postgres://user:secret@host"}), "none");
  EXPECT_EQ(service_of("cpython", {"gunicorn: master [a:make(key='secret"}), "a:make");
  EXPECT_EQ(service_of("cpython", {"python3", "tool.py", "gunicorn", "secret"}), "none");
  EXPECT_EQ(service_of("ruby", {"puma 6.4.2 (ssl://a?key=[secret])"}), "none");
  EXPECT_EQ(service_of("ruby", {"puma 6.4.2 (ssl://a?key= [secret]"}), "none");
  EXPECT_EQ(service_of("hotspot", {"java", "-Dotel.service.name=a -Dkey=secret"}), "none");
  EXPECT_EQ(service_of("hotspot", {"java", "-Dcatalina.base=/a --key secret"}), "none");
  for (const auto& [variable, name] : std::map<std::string, std::string>{
           {"OTEL_RESOURCE_ATTRIBUTES=a=secret, service.name = a%2Cb ,b=secret", "a,b"},
           {"OTEL_RESOURCE_ATTRIBUTES=service.name=a;key=secret", "none"},
           {"OTEL_RESOURCE_ATTRIBUTES=my.service.name=secret", "none"},
           {"OTEL_SERVICE_NAME_KEY=secret", "none"},
           {"OTEL_SERVICE_NAME=a\nsecret", "none"},
           {"OTEL_SERVICE_NAME=" + std::string(129, 's'), "none"}})
    EXPECT_EQ(service_of("php", {"php"}, {variable}), name) << variable;
}

TEST(ServiceNames, OnlyAServiceOfItsOwnNamesAProcess) {
  for (const auto& [path, name] : std::map<std::string, std::string>{
           {"/system.slice/php8.2-fpm.service", "php8.2-fpm"},
           {"/../../system.slice/system-shop.slice/shop@eu\\x2dwest.service", "shop@eu-west"},
           {"/system.slice/shop@3-10.0.0.1:80-10.0.0.2:4711.service", "shop"},
           {"/user.slice/user-7.slice/user@7.service/app.slice/shop.service", "shop"},
           {"/system.slice/run-prod2.service", "run-prod2"},
           {"/user.slice/user-7.slice/user@7.service/app.slice/app-konsole@1f.service", ""},
           {"/user.slice/user-7.slice/session-2.scope", ""},
           {"/system.slice/ssh.service", ""},
           {"/system.slice/docker.service", ""},
           {"/system.slice/run-u12.service", ""},
           {"/system.slice/shop.service/job7", ""},
           {"/", ""}}) {
    EXPECT_EQ(service_of_unit("0::" + path + '\n'), name) << path;
    EXPECT_EQ(service_of_unit("2:cpu:/a.service\n1:name=systemd:" + path + "\n0::/\n"), name)
        << path;
  }
}

}  // namespace
}  // namespace hookline

preset "java" {
  detect = ["pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"]

  filesystem {
    read = [
      "$JAVA_HOME/bin", "$JAVA_HOME/lib", "$JAVA_HOME/conf", "$JAVA_HOME/jmods", "$JAVA_HOME/include",
      "$JAVA_HOME/release",
    ]
  }

  network {
    allow = [
      "repo.maven.apache.org", "repo1.maven.org",
      "plugins.gradle.org", "plugins-artifacts.gradle.org", "services.gradle.org", "downloads.gradle.org",
    ]
  }

  env {
    pass = ["JAVA_HOME"]
  }
}

MVN := mvn --batch-mode --no-transfer-progress
JAVAC := javac --release 17 -encoding UTF-8 -Xlint:all -Xdoclint:all,-missing -Werror
SOURCES := pom.xml $(shell find src/main -name '*.java')

# Maven's runs are too short for the optimising compiler to pay for itself.
export MAVEN_OPTS += -XX:TieredStopAtLevel=1 -XX:+UseSerialGC

.PHONY: test lint driver program docs clean
.DELETE_ON_ERROR:
.NOTPARALLEL:

test:
	$(MVN) test

# pom.xml gives the main and test code the same flags as JAVAC.
lint: build/classpath build/driver
	$(JAVAC) -cp "$$(cat build/classpath)" -d build/examples examples/*.java

driver: build/classpath build/driver

# Makes one outside file runnable against the library: make program SOURCE=Main.java OUTPUT=main
program: build/classpath
	$(JAVAC) -Xdoclint:none -cp "$$(cat $<)" -d "$(OUTPUT).classes" "$(SOURCE)"
	printf '#!/bin/sh\nexec java -cp "%s" %s "$$@"\n' "$(OUTPUT).classes:$$(cat $<)" \
		"$(basename $(notdir $(SOURCE)))" > "$(OUTPUT)"
	chmod +x "$(OUTPUT)"

docs: build/classpath
	javadoc -quiet -encoding UTF-8 -Xdoclint:all,-missing -Werror -cp "$$(cat build/dependencies)" \
		-sourcepath src/main/java -d build/docs dev.tensorwell

clean:
	rm -rf build target

build/classpath: $(SOURCES) $(shell find src/test -name '*.java')
	$(MVN) --quiet test-compile jar:jar dependency:build-classpath \
		-DincludeScope=runtime -Dmdep.outputFile=build/dependencies
	cp "$$(ls -t target/tensorwell-*.jar | head -n 1)" build/tensorwell.jar
	echo "$(CURDIR)/build/tensorwell.jar:$$(cat build/dependencies)" > $@

build/driver: build/classpath $(wildcard driver/*)
	$(JAVAC) -cp "$$(cat build/classpath)" -d build/driver-classes driver/*.java
	install -m 755 driver/driver.sh $@
